#include "emulator/verbs/posting.h"

#include "emulator/memory/local_buffer.h"
#include "emulator/profile/names.h"
#include "emulator/transport/request.h"
#include "emulator/verbs/checks.h"
#include "emulator/wire/packet.h"

namespace urxe::verbs {
namespace {

Result<> CheckFlush(const kabi::SendRequest& request) {
  if (request.placement > (wire::kPlaceGlobal | wire::kPlacePersistent) ||
      request.selectivity > wire::kSelectRegion) {
    return Refuse(EINVAL, "a FLUSH has no placement type {} with selectivity level {}",
                  request.placement, request.selectivity);
  }
  // The length of a whole-MR flush means nothing.
  if (request.selectivity == wire::kSelectRegion) return {};
  return AtMost("a FLUSH's length", request.length, UINT32_MAX);
}

Result<> CheckBind(const kabi::SendRequest& request, const memory::KeyTable& keys) {
  if ((request.window_access & kabi::kAccessZeroBased) != 0 &&
      keys.TypeOfWindow(memory::Key{request.window}) == kabi::WindowType::kOne) {
    return Refuse(EINVAL, "a type 1 window cannot be zero-based");
  }
  return {};
}

bool TakesForInline(const OperationInfo& operation, uint32_t flags, const Profile& profile) {
  return transport::IsInline(operation, flags) ||
         (profile.quirks.mlx5_posting && !operation.IsLocal() && (flags & kabi::kSendInline) != 0);
}

// Of a request that exceeds its WQE.
Result<> CheckFits(std::string_view what, uint64_t size, uint64_t most, const Profile& profile) {
  Result<> fits = AtMost(what, size, most);
  if (!fits && profile.quirks.mlx5_posting) fits.error().error = ENOMEM;
  return fits;
}

Result<> CheckOperands(const kabi::SendRequest& request, const OperationInfo& operation,
                       kabi::PostApi api, const transport::Endpoint& qp,
                       const QpCapacities& capacities) {
  if (operation.IsLocal())
    return request.opcode == kabi::WrOpcode::kBindWindow ? CheckBind(request, qp.keys) : Result<>();
  if (operation.Has(OperationInfo::kWrApiOnly)) {
    if (api != kabi::PostApi::kBuilder)
      return Refuse(EINVAL, "{} can be posted only with ibv_wr_*", operation.name);
    return operation.Is(wire::Operation::kFlush) ? CheckFlush(request) : Result<>();
  }
  const bool is_inline = TakesForInline(operation, request.flags, qp.profile);
  if (!is_inline && (request.flags & kabi::kSendInline) != 0 && api == kabi::PostApi::kBuilder) {
    return Refuse(EINVAL, "{} takes no inline data", operation.name);
  }
  if (!is_inline || api == kabi::PostApi::kPostSend) {
    if (auto few = CheckFits("num_sge", request.num_sge, capacities.max_send_sge, qp.profile); !few)
      return few;
  }
  if (request.num_sge != 0 && request.sges == nullptr) return Refuse(EINVAL, "sg_list is null");
  return {};
}

}  // namespace

Result<> CheckSend(const kabi::SendRequest& request, kabi::PostApi api,
                   const transport::Endpoint& qp, const QpCapacities& capacities) {
  const Profile& profile = qp.profile;
  const kabi::QpType type = qp.type;
  const OperationInfo* operation = FindOperation(request.opcode);
  if (operation == nullptr)
    return Refuse(EINVAL, "{} QPs have no opcode {}", Name(type),
                  static_cast<uint32_t>(request.opcode));
  if (!operation->RunsOn(type) && !profile.quirks.mlx5_posting)
    return Refuse(EINVAL, "{} QPs have no {}", Name(type), operation->name);
  const Capabilities missing = operation->NeedsWith(request.placement) - profile.capabilities;
  if (!missing.Empty() && !profile.quirks.late_operation_check)
    return Refuse(EINVAL, "the device lacks {}", missing.Text());
  if (type == kabi::QpType::kUd && operation->RunsOn(type) && request.address_handle == 0)
    return Refuse(EINVAL, "it names no AH");
  if (auto valid = CheckOperands(request, *operation, api, qp, capacities); !valid) return valid;
  const uint64_t inline_bytes = !operation->Has(OperationInfo::kWrApiOnly) &&
                                        TakesForInline(*operation, request.flags, profile)
                                    ? memory::TotalLength({request.sges, request.num_sge})
                                    : 0;
  if (inline_bytes != 0) {
    if (auto fits =
            CheckFits("the inline length", inline_bytes, InlineRoom(capacities, profile), profile);
        !fits)
      return fits;
  }
  return transport::CheckQuirks(qp, *operation, request.flags, inline_bytes);
}

bool PushSend(const kabi::SendRequest& request, kabi::PostApi api, transport::Endpoint& qp) {
  const OperationInfo& operation = *FindOperation(request.opcode);
  if (!qp.profile.quirks.mlx5_posting ||
      !(operation.IsAtomic() || operation.Is(wire::Operation::kRead)))
    return qp.send_queue.Push(request);
  kabi::SendRequest written = request;
  std::vector<rxe_sge> words;
  if ((request.flags & kabi::kSendInline) != 0) {
    // Only its data is malformed, so with none it is in order.
    if (memory::TotalLength({request.sges, request.num_sge}) == 0)
      written.flags &= ~kabi::kSendInline;
    written.num_sge = 0;
  } else if (operation.IsAtomic() && api == kabi::PostApi::kPostSend &&
             (request.num_sge != 1 || request.sges->length != kAtomicSize)) {
    words.assign(request.sges, request.sges + request.num_sge);
    for (rxe_sge& sge : words) sge.length = sge.length != 0 ? kAtomicSize : 0;
    written.sges = words.data();
  }
  return qp.send_queue.Push(written);
}

Result<> PushReceives(std::span<const kabi::ReceiveRequest> requests,
                      transport::ReceiveQueue& queue, QueueSlots& slots, check::Receives* checks,
                      process::Device& device, uint32_t& pushed) {
  const uint32_t size = checks != nullptr ? checks->Limits().Sizes().requests : queue.Capacity();
  for (const kabi::ReceiveRequest& request : requests) {
    if (auto few = AtMost("num_sge", request.num_sge, queue.MaxSge()); !few) return few;
    if (request.num_sge != 0 && request.sges == nullptr) return Refuse(EINVAL, "sg_list is null");
    if (request.num_sge == 0) {
      if (device.GetProfile().quirks.needs_receive_sge)
        return Refuse(EINVAL, "the device takes no receive without an SGE");
      device.Used().Defy(&Quirks::needs_receive_sge);
    }
    if (auto room = slots.CheckRoom(1, size, queue.Size(), device); !room) {
      if (checks != nullptr) checks->OnRefused(request);
      return room;
    }
    slots.Take(1);
    queue.Push(request);
    if (checks != nullptr) checks->OnPosted(request, slots.InUse());
    ++pushed;
  }
  return {};
}

}  // namespace urxe::verbs
