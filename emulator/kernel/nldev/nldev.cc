#include "emulator/kernel/nldev/nldev.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>

#include <rdma/ib_user_ioctl_verbs.h>

#include "emulator/kernel/nldev/request.h"
#include "emulator/kernel/nldev/resources.h"
#include "emulator/registry/reader.h"
#include "emulator/run/infiniband.h"
#include "kabi/rxe.h"
#include "kabi/ucma.h"
#include "kabi/uverbs.h"

namespace urxe::kernel {
namespace {

using run::DeviceState;
using run::PortState;
using Describe = Result<>(const run::HostState& host, const DeviceState& device,
                          NetlinkReply& reply);

// About the device that the request names, or about each in a dump.
template <Describe kDescribe>
Result<> ForDevices(const NldevRequest& request, NetlinkReply& reply) {
  if (!reply.IsDump()) {
    return request.Device().and_then(
        [&](const DeviceState* device) { return kDescribe(request.Host(), *device, reply); });
  }
  for (const DeviceState& device : request.Host().Devices()) {
    if (device.removed) continue;
    if (auto described = kDescribe(request.Host(), device, reply); !described) return described;
  }
  return {};
}

Result<> DescribeDevice(const run::HostState& /*host*/, const DeviceState& device,
                        NetlinkReply& reply) {
  BeginAbout(device, reply);
  reply.Put32(RDMA_NLDEV_ATTR_PORT_INDEX, device.profile.phys_port_cnt);  // How many there are.
  reply.Put64(RDMA_NLDEV_ATTR_CAP_FLAGS, device.profile.DeviceCapFlags());
  reply.Put64(RDMA_NLDEV_ATTR_NODE_GUID, device.guid);
  reply.Put64(RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, device.guid);
  reply.Put8(RDMA_NLDEV_ATTR_DEV_NODE_TYPE, RDMA_NODE_IB_CA);
  reply.Put8(RDMA_NLDEV_ATTR_DEV_DIM, 0);
  reply.PutText(RDMA_NLDEV_ATTR_DEV_PROTOCOL, device.profile.IsInfiniBand() ? "ib" : "roce");
  return {};
}

void BeginAboutPort(const DeviceState& device, uint32_t port, NetlinkReply& reply) {
  BeginAbout(device, reply);
  reply.Put32(RDMA_NLDEV_ATTR_PORT_INDEX, port);
}

Result<> GetPort(const NldevRequest& request, NetlinkReply& reply) {
  auto device = reply.IsDump() ? request.Device() : request.DeviceWithPort();
  if (!device) return Pass(device);
  for (const PortState& port : (*device)->Ports()) {
    if (!reply.IsDump() && port.number != request.PortNumber()) continue;
    BeginAboutPort(**device, port.number, reply);
    if (port.infiniband) {
      reply.Put64(RDMA_NLDEV_ATTR_CAP_FLAGS, (*device)->profile.PortCapFlags());
      reply.Put64(RDMA_NLDEV_ATTR_SUBNET_PREFIX, (*device)->profile.subnet_prefix);
      reply.Put32(RDMA_NLDEV_ATTR_LID, port.lid);
      reply.Put32(RDMA_NLDEV_ATTR_SM_LID, run::infiniband::kSubnetManagerLid);
      reply.Put8(RDMA_NLDEV_ATTR_LMC, 0);
    }
    reply.Put8(RDMA_NLDEV_ATTR_PORT_STATE, port.State());
    reply.Put8(RDMA_NLDEV_ATTR_PORT_PHYS_STATE, port.PhysicalState());
    if (port.infiniband) continue;
    reply.Put32(RDMA_NLDEV_ATTR_NDEV_INDEX, port.netdev_index);
    reply.PutText(RDMA_NLDEV_ATTR_NDEV_NAME, port.netdev.data());
  }
  return {};
}

Result<> GetSystem(const NldevRequest& /*request*/, NetlinkReply& reply) {
  reply.Begin();
  // Shared: a run's processes see its devices in any network namespace.
  reply.Put8(RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 1);
  // Without it, ibv_fork_init would hide registered pages from children.
  reply.Put8(RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
  return {};
}

void PutNode(std::string_view name, dev_t number, uint64_t abi, NetlinkReply& reply) {
  // For numbers this small, glibc's encoding is the kernel's.
  reply.Put64(RDMA_NLDEV_ATTR_CHARDEV, number);
  reply.Put64(RDMA_NLDEV_ATTR_CHARDEV_ABI, abi);
  reply.PutText(RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
}

Result<> GetNode(const NldevRequest& request, NetlinkReply& reply) {
  const std::optional<std::string_view> type = request.Text(RDMA_NLDEV_ATTR_CHARDEV_TYPE);
  if (!type) return Refuse(EINVAL, "it names no type of character device");
  const bool has_port = request.Has(RDMA_NLDEV_ATTR_PORT_INDEX);
  if (!has_port && !request.Has(RDMA_NLDEV_ATTR_DEV_INDEX)) {
    if (*type != "rdma_cm") return Refuse(EOPNOTSUPP, "the system has no {:?}", *type);
    reply.Begin();
    PutNode("rdma_cm", makedev(kabi::kMiscMajor, kabi::kRdmaCmMinor), RDMA_USER_CM_ABI_VERSION,
            reply);
    return {};
  }
  auto device = request.Device();
  if (!device) return Pass(device);
  if (*type != "uverbs") return Refuse(EOPNOTSUPP, "the device has no {:?}", *type);
  if (has_port) return Refuse(EINVAL, "uverbs belongs to the device, not to a port");
  const uint32_t node = (*device)->node;
  reply.Begin();
  // To libibverbs, rxe's id would outrank our provider. Without it, the stock one still binds to
  // device/modalias if ours has stood aside.
  constexpr std::array kDrivers{RDMA_DRIVER_UNKNOWN, RDMA_DRIVER_RXE, RDMA_DRIVER_MLX5};
  reply.Put32(RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID,
              kDrivers.at(static_cast<size_t>((*device)->provider)));
  PutNode(fmt::format("uverbs{}", node),
          makedev(kabi::kUverbsMajor, kabi::kFirstUverbsMinor + node), (*device)->DriverAbi(),
          reply);
  return {};
}

// `put_rest` gets the index of each.
template <typename PutRest>
void PutCounters(const DeviceState& device, uint32_t port, NetlinkReply& reply, PutRest put_rest) {
  BeginAboutPort(device, port, reply);
  reply.Open(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
  for (uint32_t i = 0; i < device.HwCounters().size(); ++i) {
    reply.Open(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);
    reply.PutText(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, device.HwCounters()[i].name);
    put_rest(i);
    reply.Close();
  }
}

Result<> GetCounterList(const NldevRequest& request, NetlinkReply& reply) {
  return request.DeviceWithPort().map([&](const DeviceState* device) {
    PutCounters(*device, request.PortNumber(), reply,
                [&](uint32_t i) { reply.Put32(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, i); });
  });
}

// As with rxe, no counter is ever bound to a QP.
Result<> GetQpCounters(const NldevRequest& request, NetlinkReply& reply) {
  auto device = reply.IsDump() ? request.Device() : request.DeviceWithPort();
  if (!device) return Pass(device);
  if (reply.IsDump()) return {};
  if (request.Has(RDMA_NLDEV_ATTR_STAT_COUNTER_ID)) return Refuse(ENOENT, "QPs have no counters");
  if (!request.Has(RDMA_NLDEV_ATTR_STAT_MODE)) return Refuse(EINVAL, "it asks for nothing");
  BeginAboutPort(**device, request.PortNumber(), reply);
  reply.Put32(RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_NONE);
  return {};
}

Result<> GetCounters(const NldevRequest& request, NetlinkReply& reply) {
  const std::optional<uint32_t> of = request.Number(RDMA_NLDEV_ATTR_STAT_RES);
  if (of == RDMA_NLDEV_ATTR_RES_QP) return GetQpCounters(request, reply);
  if (of == RDMA_NLDEV_ATTR_RES_MR) return GetMrCounters(request, reply);
  if (of || reply.IsDump()) return Refuse(EINVAL, "it names neither QPs nor MRs");
  auto device = request.DeviceWithPort();
  if (!device) return Pass(device);
  return registry::FabricTotals(request.Host(), **device, request.PortNumber())
      .map([&](const run::Totals& totals) {
        PutCounters(**device, request.PortNumber(), reply, [&](uint32_t i) {
          const auto counter = (*device)->HwCounters()[i].counter;
          reply.Put64(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE,
                      counter ? totals[static_cast<size_t>(*counter)] : 0);
        });
      });
}

struct Command {
  rdma_nldev_command number;
  Result<> (*answer)(const NldevRequest& request, NetlinkReply& reply);
  bool dumps;
};

// Those without an answer need CAP_NET_ADMIN in Linux, which nobody has over our devices.
constexpr auto kCommands = std::to_array<Command>({
    {RDMA_NLDEV_CMD_GET, ForDevices<DescribeDevice>, true},
    {RDMA_NLDEV_CMD_PORT_GET, GetPort, true},
    {RDMA_NLDEV_CMD_SYS_GET, GetSystem},
    {RDMA_NLDEV_CMD_GET_CHARDEV, GetNode},
    {RDMA_NLDEV_CMD_RES_GET, ForDevices<SummarizeResources>, true},
    {RDMA_NLDEV_CMD_RES_CTX_GET, GetContexts, true},
    {RDMA_NLDEV_CMD_RES_PD_GET, GetPds, true},
    {RDMA_NLDEV_CMD_RES_MR_GET, GetMrs, true},
    {RDMA_NLDEV_CMD_RES_CQ_GET, GetCqs, true},
    {RDMA_NLDEV_CMD_RES_SRQ_GET, GetSrqs, true},
    {RDMA_NLDEV_CMD_RES_QP_GET, GetQps, true},
    {RDMA_NLDEV_CMD_RES_CM_ID_GET, GetCmIds, true},
    {RDMA_NLDEV_CMD_STAT_GET, GetCounters, true},
    {RDMA_NLDEV_CMD_STAT_GET_STATUS, GetCounterList},
    {RDMA_NLDEV_CMD_SET},
    {RDMA_NLDEV_CMD_NEWLINK},
    {RDMA_NLDEV_CMD_DELLINK},
    {RDMA_NLDEV_CMD_SYS_SET},
    {RDMA_NLDEV_CMD_STAT_SET},
    {RDMA_NLDEV_CMD_STAT_DEL},
    {RDMA_NLDEV_CMD_RES_QP_GET_RAW},
    {RDMA_NLDEV_CMD_RES_CQ_GET_RAW},
    {RDMA_NLDEV_CMD_RES_MR_GET_RAW},
});

}  // namespace

NldevOutcome AnswerNldev(const run::RunState& run, const run::HostState& host, nlmsghdr& request,
                         NetlinkReply& reply) {
  const auto* command = std::ranges::find(kCommands, request.nlmsg_type, [](const Command& known) {
    return RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, known.number);
  });
  if (command == kCommands.end())
    return {Refuse(EINVAL, "there is no command {:#x}", request.nlmsg_type)};
  if (command->answer == nullptr)
    return {Refuse(EPERM, "only the options of `urxe run` set up the devices")};
  if (reply.IsDump() && !command->dumps) return {Refuse(EINVAL, "the command has no dump")};
  return {NldevRequest::Parse(run, host, request).and_then([&](const NldevRequest& parsed) {
            return command->answer(parsed, reply);
          }),
          reply.IsDump()};
}

}  // namespace urxe::kernel
