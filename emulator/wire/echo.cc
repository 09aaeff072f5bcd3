#include "emulator/wire/echo.h"

#include "emulator/wire/packet.h"

namespace urxe::wire {
namespace {

constexpr std::byte kQuestion{0xfd};
constexpr std::byte kAnswer{0xfe};

}  // namespace

std::optional<Echo> Echo::Parse(Bytes packet) {
  if (packet.size() != sizeof(Encoded) || (packet[0] != kQuestion && packet[0] != kAnswer))
    return std::nullopt;
  return Echo{.is_answer = packet[0] == kAnswer,
              .destination = static_cast<Qpn>(LoadBig<3>(&packet[9])),
              .source = static_cast<Qpn>(LoadBig<3>(&packet[13])),
              .token = static_cast<uint32_t>(LoadBig<4>(&packet[16])),
              .state = static_cast<State>(packet[20]),
              .overflows = static_cast<uint32_t>(LoadBig<4>(&packet[24])),
              .via = DestinationOf(packet)};
}

Echo::Encoded Echo::Encode() const {
  Encoded packet{is_answer ? kAnswer : kQuestion};
  StoreBig<3>(&packet[5], Value(via.value_or(destination)));
  StoreBig<3>(&packet[9], Value(destination));
  StoreBig<3>(&packet[13], Value(source));
  StoreBig<4>(&packet[16], token);
  packet[20] = static_cast<std::byte>(state);
  StoreBig<4>(&packet[24], overflows);
  return packet;
}

}  // namespace urxe::wire
