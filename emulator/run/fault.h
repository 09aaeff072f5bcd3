// A failure that a run can be asked to bring about.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "emulator/run/verb.h"
#include "emulator/wire/cm_message.h"

namespace urxe::run {

// Of a device or a host.
using Name = std::array<char, 64>;

// Where a call is made, or where a packet starts or ends. Both are null outside the run.
struct Site {
  const Name* host = nullptr;
  const Name* device = nullptr;
};

enum class FaultType : uint8_t {
  // These five act on packets.
  kDrop,
  kDuplicate,
  kReorder,
  kCorrupt,
  kDelay,
  kOrdering,    // Stores reach memory out of order.
  kCompletion,  // A send work request fails with a status.
  kVerb,        // A call fails with an errno.
};

// In the order of the enum. A fault of a verb has the name of that verb.
inline constexpr auto kFaultTypeNames = std::to_array<std::string_view>(
    {"drop", "duplicate", "reorder", "corrupt", "delay", "ordering", "completion"});

// The kind of a packet is its opcode, except for these.
inline constexpr size_t kNakKind = 256;
inline constexpr size_t kRnrNakKind = 257;
inline constexpr size_t kFirstCmKind = 258;
inline constexpr size_t kPacketKinds = kFirstCmKind + wire::kCmKinds;
using PacketKinds = std::bitset<kPacketKinds>;

struct Fault {
  static constexpr size_t kLastNthQp = 1024;

  std::string_view Name() const {
    return Is(FaultType::kVerb) ? InfoOf(verb).name : kFaultTypeNames[static_cast<size_t>(type)];
  }
  bool Is(FaultType other) const { return type == other; }
  bool IsOnPackets() const { return type < FaultType::kOrdering; }
  bool IsOnPosting() const {
    return verb == Verb::kPostSend || verb == Verb::kPostRecv || verb == Verb::kPostSrqRecv;
  }
  // Whether it depends on the seed.
  bool IsRandom() const {
    return chance < 1 || Is(FaultType::kReorder) || Is(FaultType::kCorrupt) ||
           Is(FaultType::kOrdering);
  }

  // Whether it strikes at `here`, or on the way between that and `there`.
  bool Covers(Site here, Site there) const {
    const auto is = [](const run::Name& wanted, const run::Name* actual) {
      return wanted.front() == '\0' || (actual != nullptr && *actual == wanted);
    };
    return is(host, here.host) && is(device, here.device) && is(peer, there.host);
  }

  FaultType type;
  Verb verb = Verb::kUnnamed;  // Only for FaultType::kVerb.
  int64_t outcome = 0;         // An errno, a status, or a delay in nanoseconds.
  double chance = 1;
  uint64_t nth = 0;  // Which of its matches it strikes, from 1; 0 is every one.

  // The packets that it matches. If both qpn and nth_qp are 0, they may be of any QP.
  PacketKinds kinds = PacketKinds().set();
  wire::Qpn qpn{};
  uint64_t nth_qp = 0;  // In the order that the run creates them.

  // Empty ones stand for any.
  run::Name host{};
  run::Name device{};
  run::Name peer{};  // A host.

  std::array<char, 128> text{};  // As it was written.
};

}  // namespace urxe::run
