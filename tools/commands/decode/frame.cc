#include "tools/commands/decode/frame.h"

#include <netinet/in.h>

#include <algorithm>
#include <array>

#include <pcap/dlt.h>

#include "tools/commands/decode/fields.h"

namespace urxe::decode {
namespace {

using wire::Bytes;
using wire::LoadBig;
using enum Style;

struct Link {
  int type;
  size_t header_size;
  std::optional<size_t> ethertype_at;  // Without one, the IP header's version decides.
};

constexpr auto kLinks = std::to_array<Link>({
    {DLT_EN10MB, 14, 12},
    {DLT_LINUX_SLL, 16, 14},
    {DLT_LINUX_SLL2, 20, 0},
    {DLT_NULL, 4},
    {DLT_LOOP, 4},
    {DLT_RAW, 0},
    {DLT_IPV4, 0},
    {DLT_IPV6, 0},
});

constexpr size_t kTagSize = 4;
constexpr size_t kIpv6Size = 40;
constexpr uint16_t kRoceV1Ethertype = 0x8915;
constexpr uint8_t kNextIsBth = 0x1b;
constexpr uint16_t kDontFragment = 0x4000;
constexpr uint16_t kMoreFragments = 0x2000;
constexpr uint16_t kFragmentOffset = 0x1fff;
constexpr const char* kFragment = "it is an IP fragment";

constexpr auto kEcn = std::to_array<const char*>({nullptr, "ect1", "ect0", "congestion"});
constexpr auto kTag = std::to_array<Field>({
    {"vlan", 0, 4, 12},
    IfSet({"priority", 0, 0, 3}),
    {"drop_eligible", 0, 3, 1, kFlag},
});
constexpr auto kIpv4 = std::to_array<Field>({
    {"ttl", 8, 0, 8},
    IfSet({"ip_id", 4, 0, 16}),
    IfSet({"dscp", 1, 0, 6}),
    IfSet({"ecn", 1, 6, 2, kDecimal, kEcn}),
});
constexpr auto kIpv6 = std::to_array<Field>({
    {"ttl", 7, 0, 8},
    IfSet({"flow", 1, 4, 20, kHex}),
    IfSet({"dscp", 0, 4, 6}),
    IfSet({"ecn", 1, 2, 2, kDecimal, kEcn}),
});

struct Network {
  Bytes bytes;  // Empty unless it is IP or RoCE v1.
  bool roce_v1 = false;
};

Network AfterLink(const Frame& frame, Datagram& datagram) {
  const auto* link = std::ranges::find(kLinks, frame.link_type, &Link::type);
  if (link == kLinks.end()) return {};
  Bytes rest = From(frame.captured, link->header_size);
  if (rest.empty() || !link->ethertype_at) return {rest};
  uint64_t type = LoadBig<2>(&frame.captured[*link->ethertype_at]);
  while ((type == 0x8100 || type == 0x88a8 || type == 0x9100) && rest.size() >= kTagSize) {
    datagram.fields += Describe(kTag, rest);
    type = LoadBig<2>(&rest[2]);
    rest = rest.subspan(kTagSize);
  }
  if (type == kRoceV1Ethertype) return {rest, true};
  return {type == 0x0800 || type == 0x86dd ? rest : Bytes()};
}

// Each of these returns what follows its headers, or nothing if that does not lead to UDP.

Bytes AfterIpv4(Bytes ip, Datagram& datagram) {
  if (ip.size() < wire::kIpv4Size || LoadBig<1>(&ip[9]) != IPPROTO_UDP) return {};
  const size_t size = 4 * (LoadBig<1>(ip.data()) & 0xf);
  const uint64_t fragment = LoadBig<2>(&ip[6]);
  if (size < wire::kIpv4Size || (fragment & kFragmentOffset) != 0) return {};
  if ((fragment & kMoreFragments) != 0) datagram.flaw = kFragment;
  datagram.plain_ip = size == wire::kIpv4Size && fragment == kDontFragment;
  datagram.envelope = {.source = wire::Address::FromV4(&ip[12]),
                       .destination = wire::Address::FromV4(&ip[16]),
                       .identification = static_cast<uint16_t>(LoadBig<2>(&ip[4]))};
  datagram.fields += Describe(kIpv4, ip);
  return From(ip, size);
}

Bytes AfterIpv6(Bytes ip, Datagram& datagram) {
  if (ip.size() < kIpv6Size) return {};
  datagram.envelope = {wire::Address::FromV6(&ip[8]), wire::Address::FromV6(&ip[24])};
  datagram.fields += Describe(kIpv6, ip);
  Bytes rest = ip.subspan(kIpv6Size);
  for (uint64_t next = LoadBig<1>(&ip[6]); next != IPPROTO_UDP;) {
    if (rest.size() < 8) return {};
    if (next == IPPROTO_FRAGMENT && LoadBig<2>(&rest[2]) >> 3 == 0) {
      datagram.flaw = kFragment;
    } else if (next != IPPROTO_HOPOPTS && next != IPPROTO_ROUTING && next != IPPROTO_DSTOPTS) {
      return {};
    }
    datagram.plain_ip = false;
    next = LoadBig<1>(rest.data());
    rest = From(rest, 8 + 8 * LoadBig<1>(&rest[1]));
  }
  return rest;
}

Bytes AfterIp(Bytes ip, Datagram& datagram) {
  const uint64_t version = ip.empty() ? 0 : LoadBig<1>(ip.data()) >> 4;
  if (version == 4) return AfterIpv4(ip, datagram);
  return version == 6 ? AfterIpv6(ip, datagram) : Bytes();
}

size_t NotCaptured(const Frame& frame) {
  return frame.size - std::min(frame.size, frame.captured.size());
}

// A GRH is laid out as an IPv6 header. Cisco's usNIC has the same Ethertype, and another version.
std::optional<Datagram> WithGrh(Bytes bytes, const Frame& frame, Datagram datagram) {
  if (bytes.size() < kIpv6Size || LoadBig<1>(bytes.data()) >> 4 != 6) return std::nullopt;
  datagram.grh = bytes.first(kIpv6Size);
  datagram.envelope = {wire::Address::FromV6(&bytes[8]), wire::Address::FromV6(&bytes[24])};
  datagram.fields += Describe(kIpv6, bytes);
  if (LoadBig<1>(&bytes[6]) != kNextIsBth)
    datagram.flaw = "its GRH names another header than a BTH";
  const Bytes rest = bytes.subspan(kIpv6Size);
  datagram.size = LoadBig<2>(&bytes[4]);
  if (datagram.size > rest.size() + NotCaptured(frame)) {
    datagram.flaw = "its GRH's length does not fit its frame";
    datagram.size = rest.size();
  }
  datagram.captured = UpTo(rest, datagram.size);
  return datagram;
}

}  // namespace

bool KnowsLinkType(int link_type) {
  return std::ranges::find(kLinks, link_type, &Link::type) != kLinks.end();
}

std::optional<Datagram> DatagramIn(const Frame& frame) {
  Datagram datagram{};
  const Network network = AfterLink(frame, datagram);
  if (network.roce_v1) return WithGrh(network.bytes, frame, datagram);
  const Bytes udp = AfterIp(network.bytes, datagram);
  if (udp.size() < wire::kUdpSize) return std::nullopt;
  datagram.envelope.source_port = LoadBig<2>(udp.data());
  datagram.envelope.destination_port = LoadBig<2>(&udp[2]);

  // A frame may go on after its datagram, with padding or a checksum.
  const size_t room = udp.size() + NotCaptured(frame);
  size_t length = LoadBig<2>(&udp[4]);
  if (length < wire::kUdpSize || length > room) {
    if (datagram.flaw == nullptr) datagram.flaw = "its UDP length does not fit its frame";
    length = udp.size();
  }
  datagram.size = length - wire::kUdpSize;
  datagram.captured = UpTo(udp.subspan(wire::kUdpSize), datagram.size);
  return datagram;
}

}  // namespace urxe::decode
