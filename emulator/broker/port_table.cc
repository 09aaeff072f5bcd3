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
  if (a.family_only && b.family_only && a.address.IsV4() != b.address.IsV4()) return false;
  return !a.on_device || !b.on_device || a.address == b.address;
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
  const auto is_own = [&](const Claim& claim) {
    return claim.owner == owner && claim.binding.id == binding.id;
  };
  // As on Linux, a claim that stands is checked again only when it stops sharing its port.
  const bool checked =
      Find(ServiceOf(binding), is_own) == nullptr || (binding.listening && binding.reuse_address);
  const Claim* rival = Find(ServiceOf(binding), [&](const Claim& claim) {
    return checked && !is_own(claim) && Conflict(claim.binding, binding);
  });
  if (rival != nullptr) {
    return Refuse(binding.on_device && rival->binding.on_device ? EADDRINUSE : EADDRNOTAVAIL,
                  "port {} is bound to {} by {} process of the fabric", binding.port,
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

bool PortTable::HasListener(uint64_t service_id) const {
  return Find(service_id, [](const Claim& claim) { return claim.binding.listening; }) != nullptr;
}

const PortTable::Claim* PortTable::ListenerFor(uint64_t service_id,
                                               const wire::Address& destination) const {
  return Find(service_id, [&](const Claim& claim) {
    return claim.binding.listening && Covers(claim.binding, destination);
  });
}

}  // namespace urxe::broker
