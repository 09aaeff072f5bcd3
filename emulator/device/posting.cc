#include "emulator/device/posting.h"

#include "emulator/device/checks.h"
#include "emulator/memory/local_buffer.h"
#include "emulator/profile/names.h"
#include "emulator/transport/send_queue.h"
#include "emulator/wire/packet.h"

namespace urxe::device {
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

}  // namespace

Result<> CheckSend(const kabi::SendRequest& request, kabi::PostApi api, kabi::QpType type,
                   const QpCapacities& capacities, const Device& device) {
  const Profile& profile = device.Abilities();
  const transport::Verb* verb = transport::VerbFor(request.opcode);
  if (verb == nullptr)
    return Refuse(EINVAL, "{} QPs have no opcode {}", Name(type),
                  static_cast<uint32_t>(request.opcode));
  if ((verb->operation_flag & OperationsOf(type)) == 0)
    return Refuse(EINVAL, "{} QPs have no {}", Name(type), verb->Name());
  const Capabilities missing = verb->NeedsWith(request.placement) - profile.capabilities;
  if (!missing.Empty() && !profile.quirks.late_operation_check)
    return Refuse(EINVAL, "the device lacks {}", missing.Text());
  if (type == kabi::QpType::kUd && request.address_handle == 0)
    return Refuse(EINVAL, "it names no AH");
  if (verb->IsLocal())
    return request.opcode == kabi::WrOpcode::kBindWindow ? CheckBind(request, device.keys)
                                                         : Result<>();
  const bool flush = verb->operation == wire::Operation::kFlush;
  if (flush || verb->operation == wire::Operation::kAtomicWrite) {
    if (api != kabi::PostApi::kBuilder)
      return Refuse(EINVAL, "{} can be posted only with ibv_wr_*", verb->Name());
    return flush ? CheckFlush(request) : Result<>();
  }
  const bool is_inline = transport::IsInline(*verb, request.flags);
  if (!is_inline && (request.flags & kabi::kSendInline) != 0 && api == kabi::PostApi::kBuilder) {
    return Refuse(EINVAL, "{} takes no inline data", verb->Name());
  }
  if (!is_inline || api == kabi::PostApi::kPostSend) {
    if (auto few = AtMost("num_sge", request.num_sge, capacities.max_send_sge); !few) return few;
  }
  if (request.num_sge != 0 && request.sges == nullptr) return Refuse(EINVAL, "sg_list is null");
  if (!is_inline) return {};
  return AtMost("the inline length", memory::TotalLength({request.sges, request.num_sge}),
                InlineRoom(capacities, profile));
}

Result<> PushReceives(std::span<const kabi::ReceiveRequest> requests,
                      transport::ReceiveQueue& queue, uint32_t max_wr, uint32_t& pushed) {
  for (const kabi::ReceiveRequest& request : requests) {
    if (auto few = AtMost("num_sge", request.num_sge, queue.MaxSge()); !few) return few;
    if (request.num_sge != 0 && request.sges == nullptr) return Refuse(EINVAL, "sg_list is null");
    if (queue.Size() >= max_wr)
      return Refuse(ENOMEM, "the receive queue is full: it holds {}", max_wr);
    queue.Push(request);
    ++pushed;
  }
  return {};
}

}  // namespace urxe::device
