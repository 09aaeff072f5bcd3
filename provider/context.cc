// The provider's registration, and its table of operations.
#include "provider/context.h"

#include <atomic>

#include "provider/command.h"
#include "provider/cq.h"
#include "provider/datagram.h"
#include "provider/domain.h"
#include "provider/ioctl.h"
#include "provider/memory.h"
#include "provider/missing.h"
#include "provider/post.h"
#include "provider/qp.h"
#include "provider/query.h"
#include "provider/rdma_core.h"
#include "provider/srq.h"

namespace urxe::provider {
namespace {

std::atomic<const kabi::DataPath*> data_path;

int QueryDeviceAsOfOld(ibv_context* context, ibv_device_attr* attributes) {
  return QueryDevice(context, nullptr, reinterpret_cast<ibv_device_attr_ex*>(attributes),
                     sizeof(*attributes));
}

void* NewContext(ibv_device* device, int fd) {
  // All of verbs_context_ops, in its order.
  // clang-format off
  return AllocateContext(device, fd, {
      {AdviseMr},
      {"alloc_buf", 64},
      {AllocDm},
      {"alloc_dmah", 59},
      {AllocMw},
      {"alloc_null_mr"},
      {AllocParentDomain},
      {AllocPd},
      {AllocTd},
      {"async_event"},
      {"attach_counters_point_flow"},
      {AttachMcast},
      {BindMw},
      {CloseXrcd},
      {"cq_event"},
      {CreateAh},
      {"create_comp_cntr", 65},
      {"create_counters"},
      {CreateCq},
      {CreateCqEx},
      {Missing<IB_USER_VERBS_EX_CMD_CREATE_FLOW, ibv_qp>},
      {"create_flow_action_esp"},
      {CreateQp},
      {CreateQpEx},
      {Missing<IB_USER_VERBS_EX_CMD_CREATE_RWQ_IND_TBL, ibv_context>},
      {CreateSrq},
      {CreateSrqEx},
      {Missing<IB_USER_VERBS_EX_CMD_CREATE_WQ, ibv_context>},
      {"dealloc_dmah", 59},
      {DeallocMw},
      {DeallocPd},
      {DeallocTd},
      {DeregMr},
      {DestroyAh},
      {"destroy_comp_cntr", 65},
      {"destroy_counters"},
      {DestroyCq},
      {"destroy_flow"},
      {"destroy_flow_action"},
      {DestroyQp},
      {"destroy_rwq_ind_table"},
      {DestroySrq},
      {"destroy_wq"},
      {DetachMcast},
      {"dm_export_dmabuf_fd", 62},
      {"free_buf", 64},
      {CloseContext},
      {FreeDm},
      {GetSrqNum},
      {ImportDm, 35},
      {ImportMr, 31},
      {ImportPd, 31},
      {"inc_comp_cntr", 65},
      {"inc_err_comp_cntr", 65},
      {ModifyCq},
      {"modify_flow_action_esp"},
      {ModifyQp},
      {"modify_qp_rate_limit"},
      {ModifySrq},
      {"modify_wq"},
      {OpenQp},
      {OpenXrcd},
      {PollCq},
      {PostRecv},
      {PostSend},
      {"post_srq_ops"},
      {PostSrqRecv},
      {"qp_attach_comp_cntr", 65},
      {"query_comp_cntr_caps", 65},
      {QueryDeviceAsOfOld, kOldestRelease, 32},
      {QueryDevice},
      {"query_ece", 31},
      {QueryPort},
      {"query_port_speed", 62},
      {QueryQp},
      {"query_qp_data_in_order", 36},
      {QueryRtValues},
      {QuerySrq},
      {"read_comp_cntr", 65},
      {"read_counters"},
      {"read_err_comp_cntr", 65},
      {RegDmMr},
      {RegDmaBufMr, 34},
      {RegMr},
      {"reg_mr_ex", 59},
      {ReqNotifyCq},
      {ReregMr},
      {ResizeCq},
      {"set_comp_cntr", 65},
      {"set_ece", 31},
      {"set_err_comp_cntr", 65},
      {UnimportDm, 35},
      {UnimportMr, 31},
      {UnimportPd, 31},
  });
  // clang-format on
}

void* OpenContext(ibv_device* device, int fd, void* /*private_data*/) {
  void* verbs_context = NewContext(device, fd);
  if (verbs_context == nullptr) return nullptr;
  ibv_context* context = ContextIn(verbs_context, device);
  struct {
    uint32_t async_fd;
    uint32_t num_comp_vectors;
    kabi::GetContextResponse driver;
  } response{};
  static_assert(offsetof(decltype(response), driver) == sizeof(ib_uverbs_get_context_resp));
  if (const int error = Execute(context, IB_USER_VERBS_CMD_GET_CONTEXT, ib_uverbs_get_context{},
                                response, kabi::GetContextCommand{kabi::kUrxeAbiVersion})) {
    FreeContext(context);
    return Refuse(error);
  }
  context->async_fd = static_cast<int>(response.async_fd);
  context->num_comp_vectors = static_cast<int>(response.num_comp_vectors);
  data_path = response.driver.data_path;
  return verbs_context;
}

// The descriptor is this process's, so its context has told us the data path already.
void* ImportContext(ibv_device* device, int fd) {
  void* verbs_context = NewContext(device, fd);
  if (verbs_context == nullptr) return nullptr;
  ibv_context* context = ContextIn(verbs_context, device);
  const int error = Ioctl(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT)
                        .In(UVERBS_ATTR_UHW_IN, kabi::GetContextCommand{kabi::kUrxeAbiVersion})
                        .Out(UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, context->num_comp_vectors)
                        .Execute(context);
  if (error == 0) return verbs_context;
  FreeContext(context);
  return Refuse(error);
}

constinit DeviceOps device_ops{
    .name = "urxe",
    .lowest_kernel_abi = kabi::kRxeAbiVersion,
    .highest_kernel_abi = kabi::kRxeAbiVersion,
    // Only a run loads the provider, and a run sees no device but its own.
    .match_device = [](SysfsDevice*) { return true; },
    .alloc_context = OpenContext,
    .import_context = ImportContext,
    .alloc_device =
        [](SysfsDevice*) {
          return new (std::nothrow) VerbsDevice{.core_support = kCoreSupportsOptionalAccess};
        },
    .uninit_device = [](VerbsDevice* device) { delete device; },
};

[[gnu::constructor]] void Register() { RegisterProvider(device_ops); }

}  // namespace

const kabi::DataPath& DataPath() { return *data_path.load(std::memory_order_relaxed); }

}  // namespace urxe::provider
