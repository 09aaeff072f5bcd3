#include "emulator/wire/grh.h"

#include <netinet/in.h>
#include <netinet/ip.h>

#include <cstring>

#include "emulator/wire/icrc.h"

namespace urxe::wire {
namespace {

uint16_t Ipv4Checksum(const std::byte* header) {
  uint32_t sum = 0;
  for (size_t i = 0; i < kIpv4Size; i += 2) sum += LoadBig<2>(header + i);
  sum = (sum & 0xffff) + (sum >> 16);
  return ~(sum + (sum >> 16));
}

size_t PaddedSize(const Packet& packet) {
  return packet.opcode->HeaderSize() + (packet.payload.size() + 3) / 4 * 4;
}

}  // namespace

Grh GrhOf(const Route& route, const Packet& packet) { return GrhOf(route, PaddedSize(packet)); }

Grh InfiniBandGrh(const Address& source, const Address& destination, const Packet& packet) {
  constexpr uint8_t kNextIsBth = 0x1b;
  Grh grh = GrhOf({source, destination, 0, 1}, packet);
  StoreBig<2>(&grh[4], PaddedSize(packet) + kIcrcSize);
  StoreBig<1>(&grh[6], kNextIsBth);
  return grh;
}

Grh GrhOf(const Route& route, size_t packet_size) {
  const size_t udp_length = kUdpSize + packet_size + kIcrcSize;
  Grh grh{};
  if (route.source.IsV4()) {
    std::byte* at = &grh[grh.size() - kIpv4Size];
    StoreBig<1>(at, 0x45);
    StoreBig<1>(at + 1, route.traffic_class);
    StoreBig<2>(at + 2, kIpv4Size + udp_length);
    StoreBig<2>(at + 6, IP_DF);
    StoreBig<1>(at + 8, route.hop_limit);
    StoreBig<1>(at + 9, IPPROTO_UDP);
    std::memcpy(at + 12, &route.source.bytes[12], 4);
    std::memcpy(at + 16, &route.destination.bytes[12], 4);
    StoreBig<2>(at + 10, Ipv4Checksum(at));
  } else {
    StoreBig<4>(grh.data(), 6U << 28 | route.traffic_class << 20);
    StoreBig<2>(&grh[4], udp_length);
    StoreBig<1>(&grh[6], IPPROTO_UDP);
    StoreBig<1>(&grh[7], route.hop_limit);
    std::memcpy(&grh[8], route.source.bytes.data(), 16);
    std::memcpy(&grh[24], route.destination.bytes.data(), 16);
  }
  return grh;
}

}  // namespace urxe::wire
