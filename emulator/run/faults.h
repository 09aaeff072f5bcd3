// The faults in force. They lie in the run's shared state, so the calls and the packets of all its
// processes are counted together.
#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "emulator/link/fault_queue.h"
#include "emulator/link/sent_frames.h"
#include "emulator/run/fault.h"

namespace urxe::run {

class Faults {
 public:
  static constexpr size_t kMost = 32;

  struct Score {
    Fault fault;
    uint64_t matches;
    uint64_t strikes;
  };

  // Replaces them, also while the run goes on. There is one caller at a time.
  void Set(std::span<const Fault> faults, uint64_t seed);
  std::vector<Score> Scores() const;
  uint64_t Seed() const { return seed_.load(std::memory_order_relaxed); }

  bool Ordering() const { return Has(kOnOrdering); }
  bool AreOnPackets() const { return Has(kOnPackets); }

  // Counts one call or work request, and returns the outcome that it is to have instead of its own.
  std::optional<int> Strike(Site site, FaultType type, Verb verb = Verb::kUnnamed) {
    return Has(kOnCalls) ? StrikeCall(site, type, verb) : std::nullopt;
  }

  // Counts one packet. `source` is the QP that sent it, if that is known.
  link::Impairment ImpairmentFor(wire::Bytes packet, wire::Qpn source, Site from, Site to);
  void OnQpCreated(wire::Qpn qpn);
  // A packet between two processes of the run meets the faults only as it leaves.
  link::SentFrames& Sent() { return sent_; }

 private:
  enum Scope : uint32_t { kOnPackets = 1, kOnOrdering = 2, kOnCalls = 4 };

  struct Slot {
    Fault fault;
    std::atomic<uint64_t> matches;
    std::atomic<uint64_t> strikes;
    std::array<std::atomic<uint32_t>, kPacketKinds> matches_by_kind;
  };

  struct Bank {
    std::atomic<size_t> count;
    std::array<Slot, kMost> slots;
  };

  bool Has(Scope scope) const { return (scope_.load(std::memory_order_relaxed) & scope) != 0; }
  std::span<Slot> InForce();
  std::optional<int> StrikeCall(Site site, FaultType type, Verb verb);
  // Counts a match. If the fault strikes, returns random bits for its details.
  std::optional<uint64_t> Draw(Slot& slot, size_t kind);
  std::optional<wire::Qpn> QpOf(const Fault& fault) const;

  std::atomic<uint32_t> scope_;
  std::atomic<uint64_t> seed_;
  // Two, so that the one in force is whole at every instant.
  std::atomic<uint8_t> bank_;
  std::array<Bank, 2> banks_;
  std::atomic<uint64_t> qps_created_;
  std::array<std::atomic<wire::Qpn>, Fault::kLastNthQp> first_qps_;
  link::SentFrames sent_;
};

}  // namespace urxe::run
