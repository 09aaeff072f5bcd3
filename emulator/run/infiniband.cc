#include "emulator/run/infiniband.h"

#include <algorithm>
#include <functional>
#include <string_view>

namespace urxe::run::infiniband {
namespace {

// The bits of an address that are its LID.
constexpr uint32_t kLidMask = 0x7fff;

std::byte* BytesOf(wire::Address& address, size_t offset) {
  return reinterpret_cast<std::byte*>(&address.bytes[offset]);
}

uint32_t Ipv4Of(wire::Address address) { return wire::LoadBig<4>(BytesOf(address, 12)); }

wire::Address FromIpv4(uint32_t number) {
  wire::Address address = wire::Address::LoopbackV4();
  wire::StoreBig<4>(BytesOf(address, 12), number);
  return address;
}

size_t HashOf(const wire::Address& gid) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(gid.bytes.data()), gid.bytes.size()});
}

}  // namespace

// Locally administered.
uint64_t GuidAt(const wire::Address& address) { return 0x0275'7278'0000'0000 | Ipv4Of(address); }

wire::Address GidAt(const wire::Address& address, const Profile& profile) {
  wire::Address gid;
  wire::StoreBig<8>(BytesOf(gid, 0), profile.subnet_prefix);
  wire::StoreBig<8>(BytesOf(gid, 8), GuidAt(address));
  return gid;
}

uint16_t FirstLidAt(const wire::Address& address) { return Ipv4Of(address) & kLidMask; }

uint16_t LidAt(RunState& run, const wire::Address& address) {
  const std::optional<Attachment> found = run.outages.any ? run.Find(address) : std::nullopt;
  return found && found->port.infiniband ? found->port.lid.load() : FirstLidAt(address);
}

wire::Address AddressOf(RunState& run, const PortState& from, uint16_t lid) {
  for (const HostState& host : run.Hosts()) {
    for (const DeviceState& device : host.Devices()) {
      for (const PortState& port : device.Ports()) {
        if (port.infiniband && port.lid == lid) return port.Address();
      }
    }
  }
  const uint32_t subnet = Ipv4Of(from.Address()) & ~kLidMask;
  const wire::Address address = FromIpv4(subnet | lid);
  return lid > kLidMask || run.Find(address) ? FromIpv4(subnet) : address;
}

wire::Address MgidOf(const wire::Address& ip) {
  wire::Address mgid = ip;
  if (ip.IsV4()) {
    mgid = {};
    wire::StoreBig<4>(BytesOf(mgid, 12), Ipv4Of(ip) & 0x0fff'ffff);
  }
  // As IPoIB's in the default partition, but with rdma_cm's signature.
  wire::StoreBig<6>(BytesOf(mgid, 0), ip.IsV4() ? 0xff12'401b'ffff : 0xff12'601b'ffff);
  mgid.bytes[7] = 1;
  return mgid;
}

uint16_t MlidOf(const wire::Address& mgid) {
  return kFirstMulticastLid + HashOf(mgid) % (kPermissiveLid - kFirstMulticastLid);
}

wire::Address CarrierOf(const wire::Address& mgid) {
  return FromIpv4(239U << 24 | (HashOf(mgid) & 0xff'ffff));
}

}  // namespace urxe::run::infiniband
