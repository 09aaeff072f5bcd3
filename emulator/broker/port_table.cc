#include "emulator/broker/port_table.h"

#include <algorithm>
#include <cerrno>

#include "emulator/wire/cm_message.h"

namespace urxe::broker {
namespace {

using fabric::Binding;

// Linux's default range.
constexpr uint16_t kFirstEphemeralPort = 32768;
constexpr uint16_t kEphemeralPorts = 61000 - kFirstEphemeralPort;

uint64_t ServiceOf(const Binding& binding) {
  return wire::ServiceId(binding.port_space, binding.port);
}

bool Covers(const Binding& binding, const wire::Address& address) {
  if (!binding.address.IsUnspecified()) return binding.address == address;
  return !binding.family_only || binding.address.IsV4() == address.IsV4();
}

bool Conflict(const Binding& a, const Binding& b) {
  if (a.reuse_address && b.reuse_address && !a.listening && !b.listening) return false;
  return Covers(a, b.address) || Covers(b, a.address);
}

}  // namespace

template <typename Matches>
const PortTable::Claim* PortTable::Find(uint64_t service_id, Matches matches) const {
  const auto [first, last] = claims_.equal_range(service_id);
  const auto found =
      std::find_if(first, last, [&](const auto& entry) { return matches(entry.second); });
  return found == last ? nullptr : &found->second;
}

Result<uint16_t> PortTable::Bind(Owner owner, Binding binding) {
  if (binding.port == 0) {
    auto port = FreePort(binding.port_space);
    if (!port) return port;
    binding.port = *port;
  }
  const Claim* rival = Find(ServiceOf(binding), [&](const Claim& claim) {
    return (claim.owner != owner || claim.binding.id != binding.id) &&
           Conflict(claim.binding, binding);
  });
  if (rival != nullptr) {
    return Refuse(EADDRINUSE, "port {} is bound to {} by {} process of the fabric", binding.port,
                  rival->binding.address.Text(), rival->owner == owner ? "this" : "another");
  }
  Unbind(owner, binding);
  claims_.emplace(ServiceOf(binding), Claim{owner, binding});
  return binding.port;
}

void PortTable::Unbind(Owner owner, const Binding& binding) {
  const auto [first, last] = claims_.equal_range(ServiceOf(binding));
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    return entry.second.owner == owner && entry.second.binding.id == binding.id;
  });
  if (found != last) claims_.erase(found);
}

void PortTable::UnbindAll(Owner owner) {
  std::erase_if(claims_, [&](const auto& entry) { return entry.second.owner == owner; });
}

Result<uint16_t> PortTable::FreePort(uint16_t port_space) {
  const uint32_t start = random_() % kEphemeralPorts;
  for (uint32_t i = 0; i < kEphemeralPorts; ++i) {
    const uint16_t port = kFirstEphemeralPort + (start + i) % kEphemeralPorts;
    if (!claims_.contains(wire::ServiceId(port_space, port))) return port;
  }
  return Refuse(EADDRNOTAVAIL, "all {} ephemeral ports of the fabric are in use", kEphemeralPorts);
}

const PortTable::Claim* PortTable::ListenerFor(uint64_t service_id,
                                               const wire::Address& destination) const {
  const Claim* listener = Find(service_id, [&](const Claim& claim) {
    return claim.binding.listening && Covers(claim.binding, destination);
  });
  if (listener != nullptr || destination.IsV4() || !destination.IsLoopback()) return listener;
  // `localhost` is often ::1 first, and RDMA programs try only the first address.
  return Find(service_id, [](const Claim& claim) {
    return claim.binding.listening && !claim.binding.family_only_chosen &&
           Covers(claim.binding, wire::Address::LoopbackV4());
  });
}

}  // namespace urxe::broker
