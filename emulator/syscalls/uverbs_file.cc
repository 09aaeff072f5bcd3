// Finds the handler of a command. The handlers are in uverbs_handlers.cc.
#include "emulator/syscalls/uverbs_file.h"

#include <algorithm>
#include <array>
#include <vector>

#include "kabi/uverbs.h"

namespace urxe::syscalls {
namespace {

// The most that the header's counts can describe.
constexpr size_t kLongestCommand = 1 << 20;

template <typename Request, typename Response = void>
constexpr CommandSizes SizesOf() {
  if constexpr (std::is_void_v<Response>) {
    return {sizeof(Request), 0};
  } else {
    return {sizeof(Request), sizeof(Response)};
  }
}

constexpr uint32_t Extended(uint32_t number) { return number | IB_USER_VERBS_CMD_FLAG_EXTENDED; }

}  // namespace

const UverbsFile::Method* UverbsFile::FindMethod(uint32_t number) {
  using F = UverbsFile;
  // clang-format off
  static constexpr auto kMethods = std::to_array<Method>({
      {IB_USER_VERBS_CMD_POST_SEND, "ibv_post_send",
       SizesOf<ib_uverbs_post_send, ib_uverbs_post_send_resp>(), &F::PostSend},
      {IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, "ibv_req_notify_cq",
       SizesOf<ib_uverbs_req_notify_cq>(), &F::ReqNotifyCq},
      {IB_USER_VERBS_CMD_GET_CONTEXT, "ibv_open_device",
       SizesOf<ib_uverbs_get_context, ib_uverbs_get_context_resp>(), &F::GetContext, true},
      {IB_USER_VERBS_CMD_QUERY_DEVICE, "ibv_query_device",
       SizesOf<ib_uverbs_query_device, ib_uverbs_query_device_resp>(), &F::QueryDevice},
      {Extended(IB_USER_VERBS_EX_CMD_QUERY_DEVICE), "ibv_query_device_ex",
       {sizeof(ib_uverbs_ex_query_device), offsetof(ib_uverbs_ex_query_device_resp, odp_caps)},
       &F::QueryDeviceEx},
      {IB_USER_VERBS_CMD_QUERY_PORT, "ibv_query_port",
       SizesOf<ib_uverbs_query_port, ib_uverbs_query_port_resp>(), &F::QueryPort},
      {IB_USER_VERBS_CMD_ALLOC_PD, "ibv_alloc_pd",
       SizesOf<ib_uverbs_alloc_pd, ib_uverbs_alloc_pd_resp>(), &F::AllocPd},
      {IB_USER_VERBS_CMD_DEALLOC_PD, "ibv_dealloc_pd",
       SizesOf<ib_uverbs_dealloc_pd>(), &F::DeallocPd},
      {IB_USER_VERBS_CMD_REG_MR, "ibv_reg_mr",
       SizesOf<ib_uverbs_reg_mr, ib_uverbs_reg_mr_resp>(), &F::RegMr, true},
      {IB_USER_VERBS_CMD_DEREG_MR, "ibv_dereg_mr",
       SizesOf<ib_uverbs_dereg_mr>(), &F::DeregMr},
      {IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, "ibv_create_comp_channel",
       SizesOf<ib_uverbs_create_comp_channel, ib_uverbs_create_comp_channel_resp>(),
       &F::CreateCompChannel, true},
      {IB_USER_VERBS_CMD_CREATE_CQ, "ibv_create_cq",
       SizesOf<ib_uverbs_create_cq, ib_uverbs_create_cq_resp>(), &F::CreateCq, true},
      {Extended(IB_USER_VERBS_EX_CMD_CREATE_CQ), "ibv_create_cq_ex",
       {offsetof(ib_uverbs_ex_create_cq, flags), sizeof(ib_uverbs_ex_create_cq_resp)},
       &F::CreateCqEx, true},
      {IB_USER_VERBS_CMD_DESTROY_CQ, "ibv_destroy_cq",
       SizesOf<ib_uverbs_destroy_cq, ib_uverbs_destroy_cq_resp>(), &F::DestroyCq},
      {IB_USER_VERBS_CMD_CREATE_QP, "ibv_create_qp",
       SizesOf<ib_uverbs_create_qp, ib_uverbs_create_qp_resp>(), &F::CreateQp},
      {Extended(IB_USER_VERBS_EX_CMD_CREATE_QP), "ibv_create_qp",
       {offsetof(ib_uverbs_ex_create_qp, create_flags), sizeof(ib_uverbs_ex_create_qp_resp)},
       &F::CreateQpEx},
      {IB_USER_VERBS_CMD_MODIFY_QP, "ibv_modify_qp",
       SizesOf<ib_uverbs_modify_qp>(), &F::ModifyQp},
      {IB_USER_VERBS_CMD_QUERY_QP, "ibv_query_qp",
       SizesOf<ib_uverbs_query_qp, ib_uverbs_query_qp_resp>(), &F::QueryQp},
      {IB_USER_VERBS_CMD_DESTROY_QP, "ibv_destroy_qp",
       SizesOf<ib_uverbs_destroy_qp, ib_uverbs_destroy_qp_resp>(), &F::DestroyQp},
      {IB_USER_VERBS_CMD_CREATE_AH, "ibv_create_ah"},
      {IB_USER_VERBS_CMD_REREG_MR, "ibv_rereg_mr"},
      {IB_USER_VERBS_CMD_ALLOC_MW, "ibv_alloc_mw"},
      {IB_USER_VERBS_CMD_RESIZE_CQ, "ibv_resize_cq"},
      {IB_USER_VERBS_CMD_ATTACH_MCAST, "ibv_attach_mcast"},
      {IB_USER_VERBS_CMD_CREATE_SRQ, "ibv_create_srq"},
      {IB_USER_VERBS_CMD_CREATE_XSRQ, "ibv_create_srq_ex"},
      {IB_USER_VERBS_CMD_OPEN_XRCD, "ibv_open_xrcd"},
  });
  // clang-format on
  const auto* method = std::ranges::find(kMethods, number, &Method::number);
  return method == kMethods.end() ? nullptr : method;
}

long UverbsFile::Write(int fd, uintptr_t buffer, size_t size) {
  if (size > kLongestCommand) return -EINVAL;
  std::vector<std::byte> written(size);
  if (!memory::Load(buffer, written)) return -EFAULT;
  Call call{.fd = fd};
  const Result<> done = Execute(written, call);
  if (done) return static_cast<long>(size);
  device_.Explain(call.qp, call.verb, done.error());
  return -done.error().error;
}

Result<> UverbsFile::Execute(std::span<const std::byte> written, Call& call) {
  auto number = Command::NumberOf(written);
  if (!number) return Pass(number);
  const Method* method = FindMethod(*number);
  if (method != nullptr) call.verb = method->verb;
  if (method == nullptr || method->handler == nullptr)
    return Refuse(EOPNOTSUPP, "the device lacks it");

  auto command = Command::Frame(written, method->sizes);
  if (!command) return Pass(command);
  call.command = *command;
  std::optional<device::ProcessLock::Held> held(process_.Lock());
  if (!context_ && *number != IB_USER_VERBS_CMD_GET_CONTEXT)
    return Refuse(EINVAL, "the descriptor has no context");
  if (method->takes_lock_itself) held.reset();
  return (this->*method->handler)(call);
}

}  // namespace urxe::syscalls
