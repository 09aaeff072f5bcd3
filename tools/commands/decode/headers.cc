#include "tools/commands/decode/headers.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "emulator/wire/cm_message.h"
#include "emulator/wire/packet.h"
#include "tools/commands/decode/fields.h"
#include "tools/commands/decode/mad.h"

namespace urxe::decode {
namespace {

using wire::Bytes;
using wire::LoadBig;
using wire::Opcode;
using enum Style;

constexpr uint8_t kCnp = 0x81;
constexpr size_t kDataShown = 16;

// Not through wire::Parse, which has no use for a CNP or a malformed packet.
constexpr auto kBth = std::to_array<Field>({
    {"qp", 5, 0, 24, kHex},
    {"psn", 9, 0, 24},
    {"ack_request", 8, 0, 1, kFlag},
    {"solicited", 1, 0, 1, kFlag},
    {"migrated", 1, 1, 1, kFlag},
    {"fecn", 4, 0, 1, kFlag},
    {"becn", 4, 1, 1, kFlag},
    IfSet({"pad", 1, 2, 2}),
    IfSet({"version", 1, 4, 4}),
    IfSet({"reserved6", 4, 2, 6, kHex}),
    IfSet({"reserved7", 8, 1, 7, kHex}),
    {"pkey", 2, 0, 16, kHex},
});

constexpr std::array kPlacements = {"none", "global", "persistent", "global+persistent"};
constexpr std::array kSelectivities = {"range", "whole-mr"};
constexpr std::array kNaks = {"psn-sequence-error", "invalid-request", "remote-access-error",
                              "remote-operation-error", "invalid-rd-request"};
// In the order of Icrc.
constexpr std::array kIcrcs = {"right", "linux-rxe", "other-ip-id", "WRONG", "", "unchecked"};

// Credits and RNR timers both count 0, 1, 2, 3, 4, 6, 8, 12, 16, ...
int Scaled(int code) { return code < 2 ? code : (2 + code % 2) << (code / 2 - 1); }

std::string SyndromeText(wire::Syndrome syndrome) {
  const int code = syndrome.detail;
  switch (syndrome.kind) {
    case wire::AckKind::kAck:
      return code == wire::Syndrome().detail ? "ack" : fmt::format("ack credits={}", Scaled(code));
    case wire::AckKind::kNotReady:
      return fmt::format("rnr_nak={}({}ms)", code, Scaled(code == 0 ? 32 : code) / 100.0);
    case wire::AckKind::kNak:
      return "nak=" + Named(code, kNaks);
  }
  return fmt::format("syndrome={:#x}(reserved)", static_cast<int>(syndrome.kind) << 5 | code);
}

std::string ExtendedFields(const wire::Packet& packet) {
  std::string text;
  const auto add = [&]<typename... Args>(uint16_t headers, fmt::format_string<Args...> format,
                                         Args&&... args) {
    if ((packet.opcode->headers & headers) != 0)
      text += fmt::format(format, std::forward<Args>(args)...);
  };
  add(wire::kXrcEth, " xrc_srq={:#08x}", packet.xrc_srq);
  add(wire::kDeth, " qkey={:#010x} source_qp={:#08x}", packet.qkey, Value(packet.source));
  add(wire::kFeth, " placement={} selectivity={}", Named(packet.placement, kPlacements),
      Named(packet.selectivity, kSelectivities));
  add(wire::kReth | wire::kAtomicEth, " address={:#x} rkey={:#010x}", packet.address, packet.rkey);
  add(wire::kReth, " length={}", packet.length);
  add(wire::kAtomicEth, " {}={:#x} compare={:#x}",
      packet.opcode->operation == wire::Operation::kFetchAdd ? "add" : "swap", packet.swap_add,
      packet.compare);
  add(wire::kAeth, " {} msn={}", SyndromeText(packet.syndrome), packet.msn);
  add(wire::kAtomicAckEth, " original={:#x}", packet.original);
  add(wire::kImmediate, " immediate={:#010x}", packet.immediate);
  add(wire::kIeth, " invalidate={:#010x}", packet.invalidate);
  return text;
}

// The headers alone make a valid packet, whatever is wrong with the rest or missing of it.
wire::Packet ParseHeaders(Bytes headers) {
  std::vector<std::byte> copy(headers.begin(), headers.end());
  copy.at(1) = std::byte{0};
  return wire::Parse(copy).value();
}

std::string DataFields(Bytes captured, size_t size) {
  std::string text = fmt::format(" bytes={}", size);
  if (captured.empty()) return text;
  const Bytes shown = UpTo(captured, kDataShown);
  return text + " data=" + Hex(shown) + (shown.size() < size ? "..." : "");
}

size_t MostPayload(const Opcode& opcode) {
  return opcode.Has(wire::kPayload) ? wire::kMaxPayload : 0;
}

void DescribeKnown(const Opcode& opcode, const Segment& segment, Description& description) {
  const size_t pad = LoadBig<1>(&segment.captured[1]) >> 4 & 3;
  const size_t overhead = opcode.HeaderSize() + pad + wire::kIcrcSize;
  if (segment.size < overhead) {
    description.flaw = fmt::format("it has {} bytes, and needs {}", segment.size, overhead);
    return;
  }
  if (segment.captured.size() < opcode.HeaderSize()) return;
  const size_t size = segment.size - overhead;
  wire::Packet packet = ParseHeaders(segment.captured.first(opcode.HeaderSize()));
  packet.payload = UpTo(segment.captured.subspan(opcode.HeaderSize()), size);
  description.fields += ExtendedFields(packet);

  if (size > MostPayload(opcode) && segment.icrc == Icrc::kNotCaptured) {
    description.fields += fmt::format(" batch_bytes={}", segment.size);
  } else if (opcode.Has(wire::kDeth) && packet.destination == wire::kManagementQpn &&
             size == wire::kMadSize) {
    description.title = MadTitle(packet.payload);
    description.details = MadFields(packet);
  } else {
    if (size > 0 || opcode.Has(wire::kPayload))
      description.fields += DataFields(packet.payload, size);
    if (size > MostPayload(opcode))
      description.flaw = fmt::format("its payload may have {} bytes", MostPayload(opcode));
  }
}

}  // namespace

Description DescribePacket(const Segment& segment) {
  const Bytes bytes = segment.captured;
  Description description{.title = "?", .fields = Describe(kBth, bytes)};
  const Opcode* opcode = nullptr;
  if (!bytes.empty()) {
    const uint8_t code = LoadBig<1>(bytes.data());
    opcode = wire::OpcodeByCode(code);
    description.title = opcode != nullptr ? opcode->name
                        : code == kCnp    ? "CNP"
                                          : fmt::format("OPCODE_{:#04x}", code);
  }
  if (segment.size < wire::kBthSize + wire::kIcrcSize) {
    description.flaw = fmt::format("it has {} bytes, too few for a BTH and an ICRC", segment.size);
    return description;
  }

  if (bytes.size() >= wire::kBthSize) {
    const size_t rest = segment.size - wire::kBthSize - wire::kIcrcSize;
    if (opcode != nullptr) {
      DescribeKnown(*opcode, segment, description);
    } else {
      description.fields += DataFields(UpTo(bytes.subspan(wire::kBthSize), rest), rest);
    }
    if ((LoadBig<1>(&bytes[1]) & 0xf) != 0) description.flaw = "its version is not 0";
  }
  if (segment.size % 4 != 0) description.flaw = "its length is no multiple of 4";

  if (segment.icrc == Icrc::kNotCaptured) {
    description.fields += fmt::format(" captured={}/{}", bytes.size(), segment.size);
  } else {
    // Its bytes in the order of the wire, as Wireshark shows them.
    description.fields += fmt::format(" icrc=0x{}({})", Hex(bytes.last(wire::kIcrcSize)),
                                      kIcrcs[static_cast<size_t>(segment.icrc)]);
  }
  return description;
}

}  // namespace urxe::decode
