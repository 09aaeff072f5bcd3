#include "emulator/device/qp_creation.h"

#include <algorithm>
#include <bit>

#include "emulator/device/checks.h"
#include "emulator/profile/names.h"

namespace urxe::device {
namespace {

using kabi::QpType;

constexpr uint32_t kSgeSize = sizeof(rxe_sge);
// A WQE of hns holds this many SGEs, or as many bytes, and an extension the rest.
constexpr uint32_t kHnsSgesInWqe = 2;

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
  if (request.create_flags != 0)
    return Refuse(EOPNOTSUPP, "the device lacks create_flags {:#x}", request.create_flags);
  const Capabilities operations =
      profile.quirks.late_operation_check ? Capabilities() : NeededFor(extension.send_ops);
  if (auto able = profile.Require(*transport | OfBuilder(extension) | operations); !able)
    return able;
  if (const uint64_t missing = extension.send_ops & ~OperationsOf(type)) {
    return Refuse(EOPNOTSUPP, "{} QPs have no {}", Name(type), OperationNames(missing));
  }
  if (profile.quirks.needs_send_queue && request.max_send_wr == 0)
    return Refuse(EINVAL, "max_send_wr is 0");
  return {};
}

// The sizes of a queue that the QP does not have mean nothing.
QpCapacities AskedFor(const ib_uverbs_ex_create_qp& request) {
  const QpType type{request.qp_type};
  if (type == QpType::kXrcReceive) return {};
  const bool receives = request.is_srq == 0 && type != QpType::kXrcSend;
  return {request.max_send_wr, receives ? request.max_recv_wr : 0, request.max_send_sge,
          receives ? request.max_recv_sge : 0, request.max_inline_data};
}

struct WqeSize {
  uint32_t sges;
  uint32_t inline_bytes;
};

// SGEs and inline data share their place in a WQE, so the larger sets both limits.
WqeSize SizeLikeRxe(const QpCapacities& asked) {
  const uint32_t tail = std::max(asked.max_send_sge * kSgeSize, asked.max_inline_data);
  return {tail / kSgeSize, tail};
}

WqeSize SizeLikeHns(const QpCapacities& asked, const Quirks& quirks) {
  const uint32_t inline_bytes =
      asked.max_inline_data == 0 ? 0 : std::bit_ceil(asked.max_inline_data);
  const uint32_t for_sges = std::max(asked.max_send_sge, kHnsSgesInWqe) - kHnsSgesInWqe;
  const bool extends =
      inline_bytes > kHnsSgesInWqe * kSgeSize && !quirks.inline_ignored_in_wqe_size;
  const uint32_t extension = std::max(for_sges, extends ? inline_bytes / kSgeSize : 0);
  return {kHnsSgesInWqe + (extension == 0 ? 0 : std::bit_ceil(extension)), inline_bytes};
}

}  // namespace

Result<QpCapacities> CheckCreation(const ib_uverbs_ex_create_qp& request,
                                   const kabi::CreateQpCommand& extension, const Profile& profile) {
  QpCapacities asked = AskedFor(request);
  const uint32_t most_inline = QpType{request.qp_type} == QpType::kUd
                                   ? std::min(profile.max_inline_data, profile.max_inline_data_ud)
                                   : profile.max_inline_data;
  const bool hns = profile.quirks.hns_wqe_sizing;
  if (hns) asked.max_inline_data = std::min(asked.max_inline_data, most_inline);
  auto allowed = All({
      CheckFeatures(request, extension, profile),
      AtMost("max_send_wr", asked.max_send_wr, profile.max_qp_wr),
      AtMost("max_recv_wr", asked.max_recv_wr, profile.max_qp_wr),
      AtMost("max_send_sge", asked.max_send_sge, profile.max_sge),
      AtMost("max_recv_sge", asked.max_recv_sge, profile.max_sge),
      AtMost("max_inline_data", asked.max_inline_data, most_inline),
  });
  if (!allowed) return Pass(allowed);

  const auto ring = [&](uint32_t entries) {
    return std::min(std::bit_ceil(entries + 1) - 1, profile.max_qp_wr);
  };
  const WqeSize wqe = hns ? SizeLikeHns(asked, profile.quirks) : SizeLikeRxe(asked);
  return QpCapacities{.max_send_wr = ring(asked.max_send_wr),
                      .max_recv_wr = ring(asked.max_recv_wr),
                      .max_send_sge = std::min(wqe.sges, profile.max_sge),
                      .max_recv_sge = asked.max_recv_sge,
                      .max_inline_data = std::min(wqe.inline_bytes, most_inline)};
}

void NoteCreation(const ib_uverbs_ex_create_qp& request, const kabi::CreateQpCommand& extension,
                  Usage& usage) {
  const QpType type{request.qp_type};
  const QpCapacities asked = AskedFor(request);
  if (const std::optional<Capability> transport = NeededFor(type)) usage.Note(*transport);
  usage.Note(OfBuilder(extension) | NeededFor(extension.send_ops));
  if (request.max_send_wr == 0) usage.Defy(&Quirks::needs_send_queue);
  usage.Reach(&Profile::max_qp_wr, std::max(asked.max_send_wr, asked.max_recv_wr));
  usage.Reach(&Profile::max_sge, std::max(asked.max_send_sge, asked.max_recv_sge));
  usage.Reach(&Profile::max_inline_data, asked.max_inline_data);
  if (type == QpType::kUd) usage.Reach(&Profile::max_inline_data_ud, asked.max_inline_data);
}

uint32_t InlineRoom(const QpCapacities& granted, const Profile& profile) {
  if (!profile.quirks.hns_wqe_sizing || !profile.quirks.inline_ignored_in_wqe_size)
    return granted.max_inline_data;
  const uint32_t extension = std::max(granted.max_send_sge, kHnsSgesInWqe) - kHnsSgesInWqe;
  return std::min(granted.max_inline_data, std::max(extension, kHnsSgesInWqe) * kSgeSize);
}

}  // namespace urxe::device
