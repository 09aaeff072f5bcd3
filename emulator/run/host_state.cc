#include "emulator/run/host_state.h"

#include <cerrno>

#include "kabi/verbs.h"

namespace urxe::run {

uint8_t PortState::State() const { return up ? kabi::kPortActive : kabi::kPortDown; }

uint8_t PortState::PhysicalState() const {
  constexpr uint8_t kPolling = 2;
  if (awaits_carrier) return kPolling;
  return up ? kabi::kPhysicalLinkUp : kabi::kPhysicalDisabled;
}

uint8_t PortState::ActiveMtu(const Profile& profile) const {
  // IPv6, UDP, BTH, XRCETH, RETH, immediate data and ICRC.
  constexpr uint32_t kOverhead = 40 + 8 + 12 + 4 + 16 + 4 + 4;
  const uint32_t longest = std::min<uint32_t>(netdev_mtu, profile.link_mtu);
  uint8_t mtu = profile.max_mtu;
  while (mtu > kabi::kMtu256 && (128U << mtu) + kOverhead > longest) --mtu;
  return mtu;
}

std::optional<uint8_t> PortState::GidIndex(const wire::Address& address) const {
  const auto* gid = std::ranges::find(gids, address);
  if (gid == gids.end() || address.IsUnspecified()) return std::nullopt;
  return gid - gids.begin();
}

Result<> DeviceState::CheckPort(uint64_t number) const {
  if (number >= 1 && number <= profile.phys_port_cnt) return {};
  return Refuse(EINVAL, "there is no port {}; {}", number,
                profile.phys_port_cnt == 1 ? "the only one is 1" : "the device has 1 and 2");
}

PortState* HostState::PortAt(const wire::Address& address) {
  for (DeviceState& device : Devices()) {
    for (PortState& port : device.Ports()) {
      if (port.GidIndex(address)) return &port;
    }
  }
  return nullptr;
}

bool HostState::Has(const wire::Address& address) const {
  return std::ranges::any_of(Devices(), [&](const DeviceState& device) {
    return std::ranges::any_of(device.Ports(), [&](const PortState& port) {
      return (port.loopback && address.IsLoopback()) || port.GidIndex(address);
    });
  });
}

}  // namespace urxe::run
