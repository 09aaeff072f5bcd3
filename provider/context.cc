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

void* NewContext(ibv_device* device, int fd) {
  // clang-format off
  return AllocateContext(device, fd, {
      {{ 0,  0,  0,  0,  0}, AdviseMr},
      {{ 1,  1,  1,  2,  2}, AllocDm},
      {{ 2,  3,  3,  4,  4}, AllocMw},
      {{ 4,  5,  5,  6,  6}, AllocParentDomain},
      {{ 5,  6,  6,  7,  7}, AllocPd},
      {{ 6,  7,  7,  8,  8}, AllocTd},
      {{ 9, 10, 10, 11, 11}, AttachMcast},
      {{10, 11, 11, 12, 12}, BindMw},
      {{11, 12, 12, 13, 13}, CloseXrcd},
      {{13, 14, 14, 15, 15}, CreateAh},
      {{15, 16, 16, 17, 18}, CreateCq},
      {{16, 17, 17, 18, 19}, CreateCqEx},
      {{19, 20, 20, 21, 22}, CreateQp},
      {{20, 21, 21, 22, 23}, CreateQpEx},
      {{22, 23, 23, 24, 25}, CreateSrq},
      {{23, 24, 24, 25, 26}, CreateSrqEx},
      {{25, 27, 27, 28, 29}, DeallocMw},
      {{26, 28, 28, 29, 30}, DeallocPd},
      {{27, 29, 29, 30, 31}, DeallocTd},
      {{28, 30, 30, 31, 32}, DeregMr},
      {{29, 31, 31, 32, 33}, DestroyAh},
      {{31, 33, 33, 34, 36}, DestroyCq},
      {{34, 36, 36, 37, 39}, DestroyQp},
      {{36, 38, 38, 39, 41}, DestroySrq},
      {{38, 40, 40, 41, 43}, DetachMcast},
      {{39, 41, 42, 44, 46}, CloseContext},
      {{40, 42, 43, 45, 47}, FreeDm},
      {{41, 43, 44, 46, 48}, GetSrqNum},
      {{42, 44, 45, 47, 49}, ImportDm},
      {{43, 45, 46, 48, 50}, ImportMr},
      {{44, 46, 47, 49, 51}, ImportPd},
      {{45, 47, 48, 50, 54}, ModifyCq},
      {{47, 49, 50, 52, 56}, ModifyQp},
      {{49, 51, 52, 54, 58}, ModifySrq},
      {{51, 53, 54, 56, 60}, OpenQp},
      {{52, 54, 55, 57, 61}, OpenXrcd},
      {{53, 55, 56, 58, 62}, PollCq},
      {{54, 56, 57, 59, 63}, PostRecv},
      {{55, 57, 58, 60, 64}, PostSend},
      {{57, 59, 60, 62, 66}, PostSrqRecv},
      {{58, 60, 61, 63, 69}, QueryDevice},
      {{60, 62, 63, 65, 71}, QueryPort},
      {{61, 63, 65, 67, 73}, QueryQp},
      {{63, 65, 67, 69, 75}, QueryRtValues},
      {{64, 66, 68, 70, 76}, QuerySrq},
      {{66, 68, 70, 72, 80}, RegDmMr},
      {{67, 69, 71, 73, 81}, RegDmaBufMr},
      {{68, 70, 72, 74, 82}, RegMr},
      {{69, 72, 74, 76, 84}, ReqNotifyCq},
      {{70, 73, 75, 77, 85}, ReregMr},
      {{71, 74, 76, 78, 86}, ResizeCq},
      {{73, 76, 78, 80, 90}, UnimportDm},
      {{74, 77, 79, 81, 91}, UnimportMr},
      {{75, 78, 80, 82, 92}, UnimportPd},

      {{17, 18, 18, 19, 20}, Missing<IB_USER_VERBS_EX_CMD_CREATE_FLOW, ibv_qp>},
      {{21, 22, 22, 23, 24}, Missing<IB_USER_VERBS_EX_CMD_CREATE_RWQ_IND_TBL, ibv_context>},
      {{24, 25, 25, 26, 27}, Missing<IB_USER_VERBS_EX_CMD_CREATE_WQ, ibv_context>},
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

constexpr DeviceOps kDeviceOps{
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

[[gnu::constructor]] void Register() { RegisterProvider(kDeviceOps); }

}  // namespace

const kabi::DataPath& DataPath() { return *data_path.load(std::memory_order_relaxed); }

}  // namespace urxe::provider
