// The provider's registration, and its table of operations.
#include "provider/context.h"

#include <atomic>

#include "provider/command.h"
#include "provider/cq.h"
#include "provider/memory.h"
#include "provider/missing.h"
#include "provider/post.h"
#include "provider/qp.h"
#include "provider/query.h"
#include "provider/rdma_core.h"

namespace urxe::provider {
namespace {

std::atomic<const kabi::DataPath*> data_path;

void* OpenContext(ibv_device* device, int fd, void* /*private_data*/) {
  // clang-format off
  void* verbs_context = AllocateContext(device, fd, {
      {{ 5,  6,  6,  7,  7}, AllocPd},
      {{15, 16, 16, 17, 18}, CreateCq},
      {{16, 17, 17, 18, 19}, CreateCqEx},
      {{19, 20, 20, 21, 22}, CreateQp},
      {{20, 21, 21, 22, 23}, CreateQpEx},
      {{26, 28, 28, 29, 30}, DeallocPd},
      {{28, 30, 30, 31, 32}, DeregMr},
      {{31, 33, 33, 34, 36}, DestroyCq},
      {{34, 36, 36, 37, 39}, DestroyQp},
      {{39, 41, 42, 44, 46}, FreeContext},
      {{47, 49, 50, 52, 56}, ModifyQp},
      {{53, 55, 56, 58, 62}, PollCq},
      {{54, 56, 57, 59, 63}, PostRecv},
      {{55, 57, 58, 60, 64}, PostSend},
      {{58, 60, 61, 63, 69}, QueryDevice},
      {{60, 62, 63, 65, 71}, QueryPort},
      {{61, 63, 65, 67, 73}, QueryQp},
      {{68, 70, 72, 74, 82}, RegMr},
      {{69, 72, 74, 76, 84}, ReqNotifyCq},

      {{ 2,  3,  3,  4,  4}, Missing<IB_USER_VERBS_CMD_ALLOC_MW, ibv_pd>},
      {{ 9, 10, 10, 11, 11}, Missing<IB_USER_VERBS_CMD_ATTACH_MCAST, ibv_qp, int>},
      {{13, 14, 14, 15, 15}, Missing<IB_USER_VERBS_CMD_CREATE_AH, ibv_pd>},
      {{22, 23, 23, 24, 25}, Missing<IB_USER_VERBS_CMD_CREATE_SRQ, ibv_pd>},
      {{23, 24, 24, 25, 26}, Missing<IB_USER_VERBS_CMD_CREATE_XSRQ, ibv_context>},
      {{52, 54, 55, 57, 61}, Missing<IB_USER_VERBS_CMD_OPEN_XRCD, ibv_context>},
      {{70, 73, 75, 77, 85}, Missing<IB_USER_VERBS_CMD_REREG_MR, ibv_mr, int>},
      {{71, 74, 76, 78, 86}, Missing<IB_USER_VERBS_CMD_RESIZE_CQ, ibv_cq, int>},
  });
  // clang-format on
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
    errno = error;
    return nullptr;
  }
  context->async_fd = static_cast<int>(response.async_fd);
  context->num_comp_vectors = static_cast<int>(response.num_comp_vectors);
  data_path = response.driver.data_path;
  return verbs_context;
}

constexpr DeviceOps kDeviceOps{
    .name = "urxe",
    .lowest_kernel_abi = kabi::kRxeAbiVersion,
    .highest_kernel_abi = kabi::kRxeAbiVersion,
    // Only a run loads the provider, and a run sees no device but its own.
    .match_device = [](SysfsDevice*) { return true; },
    .alloc_context = OpenContext,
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
