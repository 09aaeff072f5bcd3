#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <rdma/rdma_netlink.h>

#include "emulator/kernel/nldev/netlink_reply.h"
#include "emulator/run/run_state.h"

namespace urxe::kernel {

// The attributes of a request to nldev, the part of RDMA netlink that describes devices.
class NldevRequest {
 public:
  // The arguments must outlive the request.
  static Result<NldevRequest> Parse(const run::RunState& run, const run::HostState& host,
                                    nlmsghdr& message);

  const run::RunState& Run() const { return *run_; }
  const run::HostState& Host() const { return *host_; }

  bool Has(rdma_nldev_attr type) const { return attributes_[type] != nullptr; }
  std::optional<uint32_t> Number(rdma_nldev_attr type) const;
  std::optional<std::string_view> Text(rdma_nldev_attr type) const;

  // The device that it must name. If it names a port too, that exists.
  Result<const run::DeviceState*> Device() const;
  // The same, but it must name the port.
  Result<const run::DeviceState*> DeviceWithPort() const;
  uint32_t PortNumber() const { return Number(RDMA_NLDEV_ATTR_PORT_INDEX).value_or(0); }

 private:
  const run::RunState* run_ = nullptr;
  const run::HostState* host_ = nullptr;
  std::array<nlattr*, RDMA_NLDEV_ATTR_MAX> attributes_{};
};

// Begins a message with the device's index and name.
void BeginAbout(const run::DeviceState& device, NetlinkReply& reply);

}  // namespace urxe::kernel
