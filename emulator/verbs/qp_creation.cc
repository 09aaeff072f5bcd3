#include "emulator/verbs/qp_creation.h"

#include <algorithm>

#include "emulator/profile/names.h"
#include "emulator/profile/operation.h"

namespace urxe::verbs {
namespace {

using kabi::QpType;

Capabilities OfBuilder(const kabi::CreateQpCommand& extension) {
  return (extension.queue.init_mask & kabi::kQpInitSendOps) != 0 ? Capability::kWrApi
                                                                 : Capabilities();
}

Result<> CheckFeatures(const ib_uverbs_ex_create_qp& request,
                       const kabi::CreateQpCommand& extension, const Profile& profile) {
  const QpType type{request.qp_type};
  if (Name(type).empty()) return Refuse(EINVAL, "there are no QPs of type {}", request.qp_type);
  const std::optional<Capability> transport = NeededFor(type);
  if (!transport) return Refuse(EOPNOTSUPP, "the device lacks {} QPs", Name(type));
  constexpr uint32_t kSupported =
      kabi::kQpInitPd | kabi::kQpInitXrcd | kabi::kQpInitCreateFlags | kabi::kQpInitSendOps;
  if (const uint32_t missing = extension.queue.init_mask & ~kSupported;
      missing != 0 || request.comp_mask != 0) {
    return Refuse(EOPNOTSUPP, "the device lacks what comp_mask {:#x} asks for", missing);
  }
  const bool can_block =
      type == QpType::kUd && (profile.DeviceCapFlags() & kabi::kDeviceBlocksOwnMulticast) != 0;
  if (const uint32_t missing =
          request.create_flags & ~(can_block ? IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK : 0))
    return Refuse(EOPNOTSUPP, "the device lacks create_flags {:#x}", missing);
  const Capabilities operations =
      profile.quirks.late_operation_check ? Capabilities() : NeededFor(extension.send_ops);
  if (auto able = profile.Require(*transport | OfBuilder(extension) | operations); !able)
    return able;
  const uint64_t overlooked =
      profile.quirks.mlx5_posting && type == QpType::kUc ? kabi::kOpSendWithInvalidate : 0;
  if (const uint64_t missing = extension.send_ops & ~OperationsOf(type) & ~overlooked) {
    return Refuse(EOPNOTSUPP, "{} QPs have no {}", Name(type), OperationNames(missing));
  }
  if (profile.quirks.no_local_invalidate && (extension.send_ops & kabi::kOpLocalInvalidate) != 0)
    return Refuse(EOPNOTSUPP, "the device lacks LOCAL_INV");
  if (profile.quirks.needs_send_queue && request.max_send_wr == 0)
    return Refuse(EINVAL, "max_send_wr is 0");
  return {};
}

}  // namespace

QpCapacities AskedFor(const ib_uverbs_ex_create_qp& request) {
  const QpType type{request.qp_type};
  if (type == QpType::kXrcReceive) return {};
  const bool receives = request.is_srq == 0 && type != QpType::kXrcSend;
  return {request.max_send_wr, receives ? request.max_recv_wr : 0, request.max_send_sge,
          receives ? request.max_recv_sge : 0, request.max_inline_data};
}

Result<QpCapacities> CheckCreation(const ib_uverbs_ex_create_qp& request,
                                   const kabi::CreateQpCommand& extension, const Profile& profile,
                                   const std::optional<QpCapacities>& sized) {
  const QpType type{request.qp_type};
  const uint64_t operations =
      OfBuilder(extension).Empty() ? OperationsOf(type) : extension.send_ops;
  return CheckFeatures(request, extension, profile).and_then([&] {
    if (!sized) return Grant(AskedFor(request), type, operations, profile);
    return CheckSges(AskedFor(request), profile).map([&] { return *sized; });
  });
}

void NoteCreation(const ib_uverbs_ex_create_qp& request, const kabi::CreateQpCommand& extension,
                  Usage& usage) {
  const QpType type{request.qp_type};
  const QpCapacities asked = AskedFor(request);
  if (const std::optional<Capability> transport = NeededFor(type)) usage.Note(*transport);
  usage.Note(OfBuilder(extension) | NeededFor(extension.send_ops));
  if (request.max_send_wr == 0) usage.Defy(&Quirks::needs_send_queue);
  if ((extension.send_ops & kabi::kOpLocalInvalidate) != 0)
    usage.Defy(&Quirks::no_local_invalidate);
  usage.Reach(&Profile::max_qp_wr, std::max(asked.max_send_wr, asked.max_recv_wr));
  usage.Reach(&Profile::max_sge, std::max(asked.max_send_sge, asked.max_recv_sge));
  usage.Reach(&Profile::max_inline_data, asked.max_inline_data);
  if (type == QpType::kUd) usage.Reach(&Profile::max_inline_data_ud, asked.max_inline_data);
}

}  // namespace urxe::verbs
