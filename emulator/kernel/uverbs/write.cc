#include "emulator/kernel/uverbs/write.h"

#include <algorithm>
#include <array>

#include "emulator/kernel/uverbs/handlers.h"

namespace urxe::kernel::uverbs {
namespace {

using Bytes = std::span<const std::byte>;
using memory::Padded;

struct Command {
  uint32_t number;
  Verb verb;
  // The least that its request and its response take.
  size_t request_size = 0;
  size_t response_size = 0;
  Result<> (*run)(Call& call, Bytes request,
                  memory::UserRange response) = nullptr;  // Null if the device lacks it.
};

template <typename Handler>
struct Signature;
template <typename Request, typename Response>
struct Signature<Result<Response> (*)(Call&, const Request&)> {
  template <auto kHandler>
  static Result<> Run(Call& call, Bytes request, memory::UserRange to) {
    const Bytes unknown = request.subspan(std::min(request.size(), sizeof(Request)));
    if (std::ranges::any_of(unknown, [](std::byte byte) { return byte != std::byte{0}; })) {
      return Refuse(EOPNOTSUPP, "the request has fields that the device does not know");
    }
    auto response = kHandler(call, Padded<Request>(request));
    if (!response) return Pass(response);
    if constexpr (requires { response->response_length; })
      response->response_length = std::min(sizeof(Response), to.size);
    if constexpr (std::is_void_v<Response>) {
      return {};
    } else {
      return Call::Respond(to, *response);
    }
  }

  static constexpr size_t kRequestSize = sizeof(Request);
  static constexpr size_t kResponseSize =
      std::is_void_v<Response>
          ? 0
          : sizeof(std::conditional_t<std::is_void_v<Response>, char, Response>);
};

template <auto kHandler>
constexpr Command Plain(uint32_t number, Verb verb) {
  using Of = Signature<decltype(kHandler)>;
  return {number, verb, Of::kRequestSize, Of::kResponseSize, Of::template Run<kHandler>};
}

constexpr uint32_t kExtended = IB_USER_VERBS_CMD_FLAG_EXTENDED;

// Its structs have grown, so callers may know only their beginnings.
template <auto kHandler>
constexpr Command Extended(uint32_t number, Verb verb, size_t request_size, size_t response_size) {
  return {number | kExtended, verb, request_size, response_size,
          Signature<decltype(kHandler)>::template Run<kHandler>};
}

// clang-format off
constexpr auto kCommands = std::to_array<Command>({
    Plain<PostSend>(IB_USER_VERBS_CMD_POST_SEND, Verb::kPostSend),
    Plain<ReqNotifyCq>(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, Verb::kReqNotifyCq),
    Plain<GetContext>(IB_USER_VERBS_CMD_GET_CONTEXT, Verb::kOpenDevice),
    Plain<QueryDevice>(IB_USER_VERBS_CMD_QUERY_DEVICE, Verb::kQueryDevice),
    Plain<QueryPort>(IB_USER_VERBS_CMD_QUERY_PORT, Verb::kQueryPort),
    Plain<AllocPd>(IB_USER_VERBS_CMD_ALLOC_PD, Verb::kAllocPd),
    Plain<Destroy<verbs::ProtectionDomain>>(IB_USER_VERBS_CMD_DEALLOC_PD, Verb::kDeallocPd),
    Plain<OpenXrcd>(IB_USER_VERBS_CMD_OPEN_XRCD, Verb::kOpenXrcd),
    Plain<Destroy<verbs::XrcdHandle>>(IB_USER_VERBS_CMD_CLOSE_XRCD, Verb::kCloseXrcd),
    Plain<CreateAh>(IB_USER_VERBS_CMD_CREATE_AH, Verb::kCreateAh),
    Plain<Destroy<verbs::AddressHandle>>(IB_USER_VERBS_CMD_DESTROY_AH, Verb::kDestroyAh),
    Plain<RegMr>(IB_USER_VERBS_CMD_REG_MR, Verb::kRegMr),
    Plain<ReregMr>(IB_USER_VERBS_CMD_REREG_MR, Verb::kReregMr),
    Plain<Destroy<verbs::MemoryRegion>>(IB_USER_VERBS_CMD_DEREG_MR, Verb::kDeregMr),
    Plain<AllocMw>(IB_USER_VERBS_CMD_ALLOC_MW, Verb::kAllocMw),
    Plain<Destroy<verbs::MemoryWindow>>(IB_USER_VERBS_CMD_DEALLOC_MW, Verb::kDeallocMw),
    Plain<CreateCompChannel>(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, Verb::kCreateCompChannel),
    Plain<CreateCq>(IB_USER_VERBS_CMD_CREATE_CQ, Verb::kCreateCq),
    Plain<ResizeCq>(IB_USER_VERBS_CMD_RESIZE_CQ, Verb::kResizeCq),
    Plain<DestroyCq>(IB_USER_VERBS_CMD_DESTROY_CQ, Verb::kDestroyCq),
    Plain<CreateSrq>(IB_USER_VERBS_CMD_CREATE_SRQ, Verb::kCreateSrq),
    Plain<CreateSrqEx>(IB_USER_VERBS_CMD_CREATE_XSRQ, Verb::kCreateSrq),
    Plain<ModifySrq>(IB_USER_VERBS_CMD_MODIFY_SRQ, Verb::kModifySrq),
    Plain<QuerySrq>(IB_USER_VERBS_CMD_QUERY_SRQ, Verb::kQuerySrq),
    Plain<DestroySrq>(IB_USER_VERBS_CMD_DESTROY_SRQ, Verb::kDestroySrq),
    Plain<CreateQp>(IB_USER_VERBS_CMD_CREATE_QP, Verb::kCreateQp),
    Plain<OpenQp>(IB_USER_VERBS_CMD_OPEN_QP, Verb::kOpenQp),
    Plain<ModifyQp>(IB_USER_VERBS_CMD_MODIFY_QP, Verb::kModifyQp),
    Plain<QueryQp>(IB_USER_VERBS_CMD_QUERY_QP, Verb::kQueryQp),
    Plain<DestroyQp>(IB_USER_VERBS_CMD_DESTROY_QP, Verb::kDestroyQp),
    Plain<AttachMcast>(IB_USER_VERBS_CMD_ATTACH_MCAST, Verb::kAttachMcast),
    Plain<DetachMcast>(IB_USER_VERBS_CMD_DETACH_MCAST, Verb::kDetachMcast),

    Extended<QueryDeviceEx>(IB_USER_VERBS_EX_CMD_QUERY_DEVICE, Verb::kQueryDevice,
                            sizeof(ib_uverbs_ex_query_device), offsetof(ib_uverbs_ex_query_device_resp, odp_caps)),
    Extended<CreateCqEx>(IB_USER_VERBS_EX_CMD_CREATE_CQ, Verb::kCreateCq,
                         offsetof(ib_uverbs_ex_create_cq, flags), sizeof(ib_uverbs_ex_create_cq_resp)),
    Extended<CreateQpEx>(IB_USER_VERBS_EX_CMD_CREATE_QP, Verb::kCreateQp,
                         offsetof(ib_uverbs_ex_create_qp, create_flags), sizeof(ib_uverbs_ex_create_qp_resp)),
    Extended<ModifyCq>(IB_USER_VERBS_EX_CMD_MODIFY_CQ, Verb::kModifyCq, sizeof(ib_uverbs_ex_modify_cq), 0),

    Plain<AllocThreadDomain>(kabi::kAllocThreadDomain, Verb::kAllocTd),
    Plain<Destroy<verbs::ThreadDomain>>(kabi::kDeallocThreadDomain, Verb::kDeallocTd),
    Plain<AllocParentDomain>(kabi::kAllocParentDomain, Verb::kAllocParentDomain),
    Plain<FindDomain>(kabi::kFindDomain, Verb::kImportPd),
    Plain<CopyDeviceMemory>(kabi::kCopyDeviceMemory, Verb::kCopyDm),

    {kExtended | IB_USER_VERBS_EX_CMD_CREATE_FLOW, Verb::kCreateFlow},
    {kExtended | IB_USER_VERBS_EX_CMD_CREATE_WQ, Verb::kCreateWq},
    {kExtended | IB_USER_VERBS_EX_CMD_CREATE_RWQ_IND_TBL, Verb::kCreateRwqIndTable},
});
// clang-format on

tl::unexpected<Refusal> WrongLength() {
  return Refuse(EINVAL, "the command's header and its length disagree");
}
tl::unexpected<Refusal> TooShort() {
  return Refuse(ENOSPC, "the command or its response is too short");
}

Result<const Command*> Find(Call& call, uint64_t number) {
  if ((number & ~uint64_t{kExtended | IB_USER_VERBS_CMD_COMMAND_MASK}) != 0)
    return Refuse(EINVAL, "{:#x} is no command", number);
  const auto* command = std::ranges::find(kCommands, number, &Command::number);
  if (command != kCommands.end()) call.verb = command->verb;
  if (command == kCommands.end() || command->run == nullptr)
    return Refuse(EOPNOTSUPP, "the device lacks it");
  return command;
}

Result<> Run(Call& call, const Command& command, Bytes request, memory::UserRange response) {
  return Call::CheckWritable(response)
      .and_then([&] { return Call::CheckWritable(call.driver_response); })
      .and_then([&] {
        return command.number == IB_USER_VERBS_CMD_GET_CONTEXT ? Result<>()
                                                               : call.CheckHasContext();
      })
      .and_then([&] { return call.CheckNoFault(); })
      .and_then([&] { return command.run(call, request, response); });
}

Result<> RunPlain(Call& call, const Command& command, const ib_uverbs_cmd_hdr& header, Bytes body) {
  const size_t room = header.out_words * size_t{4};
  if (header.in_words * size_t{4} != sizeof(header) + body.size()) return WrongLength();
  if (body.size() < command.request_size || room < command.response_size) return TooShort();
  // A request that has a response starts with its address.
  const memory::UserRange response{Padded<uint64_t>(body), command.response_size};
  call.driver_request = body.subspan(command.request_size);
  if (response.size != 0)
    call.driver_response = {response.start + response.size, room - response.size};
  return Run(call, command, body.first(command.request_size), response);
}

Result<> RunExtended(Call& call, const Command& command, const ib_uverbs_cmd_hdr& header,
                     Bytes rest) {
  constexpr size_t kWord = 8;
  if (rest.size() < sizeof(ib_uverbs_ex_cmd_hdr)) return WrongLength();
  const auto extension = Padded<ib_uverbs_ex_cmd_hdr>(rest);
  const Bytes body = rest.subspan(sizeof(extension));
  if ((header.in_words + extension.provider_in_words) * kWord != body.size()) return WrongLength();
  if (header.in_words * kWord < command.request_size) return TooShort();
  const bool has_room = header.out_words != 0 || extension.provider_out_words != 0;
  if (extension.cmd_hdr_reserved != 0 || has_room != (extension.response != 0)) {
    return Refuse(EINVAL, "the command's extended header is inconsistent");
  }
  const memory::UserRange response{extension.response, header.out_words * kWord};
  if (has_room && response.size < command.response_size) return TooShort();
  call.driver_request = body.subspan(header.in_words * kWord);
  call.driver_response = {response.start + response.size, extension.provider_out_words * kWord};
  return Run(call, command, body.first(header.in_words * kWord), response);
}

}  // namespace

Result<> RunWritten(Call& call, Bytes written) {
  if (written.size() < sizeof(ib_uverbs_cmd_hdr)) return WrongLength();
  const auto header = Padded<ib_uverbs_cmd_hdr>(written);
  call.inner = call.session.own_provider && (header.command & kabi::kInnerCommand) != 0;
  auto command = Find(call, header.command & ~(call.inner ? kabi::kInnerCommand : 0));
  if (!command) return Pass(command);
  return ((header.command & kExtended) != 0 ? RunExtended : RunPlain)(
      call, **command, header, written.subspan(sizeof(header)));
}

Result<> RunInvoked(Call& call, uint64_t number, Bytes request, memory::UserRange response) {
  auto command = Find(call, number);
  if (!command) return Pass(command);
  // An empty one is how libibverbs learns that commands can be sent this way.
  call.expects_refusal = request.empty();
  if (request.size() < (*command)->request_size || response.size < (*command)->response_size)
    return TooShort();
  return Run(call, **command, request, response);
}

}  // namespace urxe::kernel::uverbs
