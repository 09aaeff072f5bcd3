#pragma once

#include <cstdint>
#include <map>
#include <random>

#include "emulator/fabric/binding.h"
#include "emulator/os/entropy.h"
#include "emulator/os/result.h"

namespace urxe::broker {

// The bindings of rdma_cm's ports, for the whole fabric.
class PortTable {
 public:
  using Owner = int;

  struct Claim {
    Owner owner;
    fabric::Binding binding;
  };

  // Makes or changes a claim, and returns its port. A claim keeps its port.
  Result<uint16_t> Bind(Owner owner, fabric::Binding binding);
  void Unbind(Owner owner, const fabric::Binding& binding);
  void UnbindAll(Owner owner);

  bool HasListener(uint64_t service_id) const;
  // Null if nobody listens there.
  const Claim* ListenerFor(uint64_t service_id, const wire::Address& destination) const;

 private:
  using Claims = std::multimap<uint64_t, Claim>;

  Result<uint16_t> FreePort(uint16_t port_space);
  template <typename Matches>
  const Claim* Find(uint64_t service_id, Matches matches) const;

  Claims claims_;  // By service id.
  std::minstd_rand random_{Entropy()()};
};

}  // namespace urxe::broker
