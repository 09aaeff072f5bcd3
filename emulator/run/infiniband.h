// InfiniBand is the same transport with other addresses. Each of them follows from the IPv4 address
// that carries a port's packets, so no subnet manager is needed, even between separate runs.
#pragma once

#include <cstdint>
#include <optional>

#include "emulator/run/run_state.h"

namespace urxe::run::infiniband {

inline constexpr uint16_t kSubnetManagerLid = 0xbfff;
inline constexpr uint16_t kFirstMulticastLid = 0xc000;
inline constexpr uint16_t kPermissiveLid = 0xffff;

constexpr bool IsMulticast(uint16_t lid) {
  return lid >= kFirstMulticastLid && lid != kPermissiveLid;
}

// What the local route header says besides the LIDs. It travels as the IP traffic class.
struct LocalRoute {
  // Empty if the packet is not InfiniBand's.
  static std::optional<LocalRoute> In(uint8_t traffic_class) {
    if ((traffic_class & kMark) == 0) return std::nullopt;
    return LocalRoute{static_cast<uint8_t>(traffic_class >> 4), (traffic_class & kGlobal) != 0};
  }
  uint8_t TrafficClass() const { return service_level << 4 | (global ? kGlobal : 0) | kMark; }

  static constexpr uint8_t kGlobal = 8;
  static constexpr uint8_t kMark = 4;

  uint8_t service_level;
  bool global;  // It has a GRH.
};

// Those of the port with that address.
uint64_t GuidAt(const wire::Address& address);
wire::Address GidAt(const wire::Address& address, const Profile& profile);
uint16_t FirstLidAt(const wire::Address& address);
uint16_t LidAt(RunState& run, const wire::Address& address);

// Where the packets from a port to a LID go. If no port has it, nobody has the address either.
wire::Address AddressOf(RunState& run, const PortState& from, uint16_t lid);

// The MGID that rdma_cm gives an IP group, and its MLID.
wire::Address MgidOf(const wire::Address& ip);
uint16_t MlidOf(const wire::Address& mgid);
// The IP group that carries an MGID's packets.
wire::Address CarrierOf(const wire::Address& mgid);

}  // namespace urxe::run::infiniband
