#include "emulator/kernel/nldev/request.h"

#include <cerrno>
#include <cstring>

namespace urxe::kernel {
namespace {

// Of the attributes that requests are read for.
constexpr auto kPolicy = [] {
  std::array<nla_policy, RDMA_NLDEV_ATTR_MAX> policy{};
  for (const rdma_nldev_attr type :
       {RDMA_NLDEV_ATTR_DEV_INDEX, RDMA_NLDEV_ATTR_PORT_INDEX, RDMA_NLDEV_ATTR_RES_LQPN,
        RDMA_NLDEV_ATTR_RES_PDN, RDMA_NLDEV_ATTR_RES_CQN, RDMA_NLDEV_ATTR_RES_MRN,
        RDMA_NLDEV_ATTR_RES_CM_IDN, RDMA_NLDEV_ATTR_RES_CTXN, RDMA_NLDEV_ATTR_RES_SRQN,
        RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_STAT_MODE, RDMA_NLDEV_ATTR_STAT_COUNTER_ID}) {
    policy[type].type = NLA_U32;
  }
  policy[RDMA_NLDEV_ATTR_CHARDEV_TYPE].type = NLA_STRING;
  return policy;
}();

}  // namespace

Result<NldevRequest> NldevRequest::Parse(const run::RunState& run, const run::HostState& host,
                                         nlmsghdr& message) {
  NldevRequest request;
  request.run_ = &run;
  request.host_ = &host;
  const int error =
      nlmsg_parse(&message, 0, request.attributes_.data(), RDMA_NLDEV_ATTR_MAX - 1, kPolicy.data());
  if (error != 0) return Refuse(EINVAL, "an attribute is malformed");
  return request;
}

std::optional<uint32_t> NldevRequest::Number(rdma_nldev_attr type) const {
  if (!Has(type)) return std::nullopt;
  return nla_get_u32(attributes_[type]);
}

std::optional<std::string_view> NldevRequest::Text(rdma_nldev_attr type) const {
  if (!Has(type)) return std::nullopt;
  const char* text = nla_get_string(attributes_[type]);
  return std::string_view(text, strnlen(text, nla_len(attributes_[type])));
}

Result<const run::DeviceState*> NldevRequest::Device() const {
  const std::optional<uint32_t> index = Number(RDMA_NLDEV_ATTR_DEV_INDEX);
  if (!index) return Refuse(EINVAL, "it names no device");
  const auto device = std::ranges::find(host_->Devices(), *index, &run::DeviceState::Index);
  if (device == host_->Devices().end() || device->removed)
    return Refuse(EINVAL, "there is no device {}", *index);
  return device->CheckPort(Number(RDMA_NLDEV_ATTR_PORT_INDEX).value_or(1)).map([&] {
    return &*device;
  });
}

Result<const run::DeviceState*> NldevRequest::DeviceWithPort() const {
  if (!Has(RDMA_NLDEV_ATTR_PORT_INDEX)) return Refuse(EINVAL, "it names no port");
  return Device();
}

void BeginAbout(const run::DeviceState& device, NetlinkReply& reply) {
  reply.Begin();
  reply.Put32(RDMA_NLDEV_ATTR_DEV_INDEX, device.Index());
  reply.PutText(RDMA_NLDEV_ATTR_DEV_NAME, device.name.data());
}

}  // namespace urxe::kernel
