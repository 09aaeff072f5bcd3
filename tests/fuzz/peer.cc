#include "tests/fuzz/peer.h"

#include <netinet/in.h>
#include <netinet/udp.h>

#include "emulator/link/udp_socket.h"
#include "emulator/wire/icrc.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz {
namespace {

constexpr uint16_t kSourcePort = 0xc000;

}  // namespace

Peer::Peer()
    : broker_(Must(fabric::BrokerClient::Join(kPlace))),
      range_(Must(broker_.Ask({fabric::Request::Kind::kRange}))),
      sender_(Must(link::JoinSocketGroup(kPlace.netdev, kSourcePort))) {
  const int off = 0;
  setsockopt(*range_.fd, IPPROTO_UDP, UDP_GRO, &off, sizeof(off));
}

void Peer::Send(Input& input, Data packet, const wire::Address& to) {
  if (packet.size() >= wire::kBthSize) {
    packet.resize(packet.size() + wire::kIcrcSize);
    wire::SealDatagram({to, to, kSourcePort, kPlace.port, input.Near<uint16_t>(0)}, packet,
                       input.Rarely() ? wire::FlushIcrc::kLinuxRxe : wire::FlushIcrc::kStandard);
    input.Scribble(std::span(packet).last(wire::kIcrcSize));
  }
  sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(kPlace.port)};
  std::ranges::copy(to.bytes, address.sin6_addr.s6_addr);
  Require(sendto(*sender_, packet.data(), packet.size(), 0, reinterpret_cast<sockaddr*>(&address),
                 sizeof(address)) >= 0,
          "a packet cannot be sent");
}

std::optional<Data> Peer::Receive() {
  std::array<std::byte, wire::kMaxPacketSize + wire::kIcrcSize> datagram;
  sockaddr_in6 source{};
  socklen_t source_size = sizeof(source);
  const ssize_t size = recvfrom(*range_.fd, datagram.data(), datagram.size(), MSG_DONTWAIT,
                                reinterpret_cast<sockaddr*>(&source), &source_size);
  if (size < 0) return std::nullopt;
  if (ntohs(source.sin6_port) == kSourcePort) return Receive();
  return Data(datagram.begin(), datagram.begin() + size - wire::kIcrcSize);
}

}  // namespace urxe::fuzz
