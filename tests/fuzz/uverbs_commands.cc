#include "tests/fuzz/uverbs_commands.h"

#include <fcntl.h>

namespace urxe::fuzz {
namespace {

constexpr uint32_t kExtended = IB_USER_VERBS_CMD_FLAG_EXTENDED;

// The choices that follow the numbers of the plain commands.
enum : uint32_t {
  kQueryDeviceEx = IB_USER_VERBS_CMD_OPEN_QP + 1,
  kCreateCqEx,
  kCreateQpEx,
  kThreadDomain,
  kDomainByHandle,
  kParentDomain,
  kCopy,
  kChoices,
};

// Scribbles on it, and then leads its pointers back to the arena.
template <typename Request>
Command Spoiled(Objects& o, uint32_t number, const Request& valid, Data driver = {}) {
  Request request = o.input.Scribbled(valid);
  if constexpr (requires { request.response; }) request.response = o.Pointer();
  if constexpr (requires { request.hca_va; }) {
    request.start = arena::Address(request.start);
    request.length = arena::Length(request.start, request.length);
  }
  if constexpr (requires { request.host_address; })
    request.host_address = arena::Address(request.host_address);
  if constexpr (requires { request.oflags; }) request.fd = PickDescriptor(o.input, valid.fd);
  Command command{number, BytesOf(request), std::move(driver)};
  if (o.input.Rarely()) {
    // Without the driver's part, which would slip to where its pointer is not confined.
    command.request.resize(o.input.Below(sizeof(request) + 32));
    command.driver.clear();
  }
  return command;
}

template <typename Request>
Request Registration(Objects& o, Request request) {
  request.start = request.hca_va = arena::kStart + o.input.Any<uint16_t>();
  request.length = o.input.Near<uint64_t>(4096);
  request.pd_handle = o.Pd();
  request.access_flags = o.Access();
  return request;
}

template <typename Request>
Request QpCreation(Objects& o) {
  Input& in = o.input;
  return {.pd_handle = o.Pd(),
          .send_cq_handle = o.Cq(),
          .recv_cq_handle = o.Cq(),
          .srq_handle = o.Srq(),
          .max_send_wr = in.Near(4U),
          .max_recv_wr = in.Near(4U),
          .max_send_sge = in.Near(1U),
          .max_recv_sge = in.Near(1U),
          .max_inline_data = in.Near(0U),
          .qp_type = o.QpType(),
          .is_srq = in.Either()};
}

ib_uverbs_modify_qp QpModification(Objects& o) {
  const auto state = static_cast<kabi::QpState>(o.input.Below(8));
  ib_uverbs_modify_qp step = o.station.StepTo(state, {o.Qp()}, o.station.receiver.number, o.input);
  if (o.input.Either()) step.attr_mask ^= 1 << o.input.Below(22);
  if (o.input.Rarely()) std::ranges::copy(PickAddress(o.input).bytes, step.dest.dgid);
  return step;
}

ib_uverbs_create_ah AhCreation(Objects& o) {
  ib_uverbs_create_ah request{
      .pd_handle = o.Pd(),
      .attr = {.grh = {.sgid_index = o.input.Near<uint8_t>(0)}, .is_global = 1, .port_num = 1}};
  std::ranges::copy(PickAddress(o.input).bytes, request.attr.grh.dgid);
  return request;
}

ib_uverbs_attach_mcast Port(Objects& o) {
  ib_uverbs_attach_mcast request{.qp_handle = o.Qp()};
  std::ranges::copy(PickAddress(o.input).bytes, request.gid);
  return request;
}

}  // namespace

Objects::Objects(Input& its_input, Verbs& verbs, const Station& its_station)
    : input(its_input),
      station(its_station),
      async_fd(verbs.async_fd),
      channel(
          verbs.Do<int>(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, ib_uverbs_create_comp_channel{})),
      mr(verbs.Register(station.pd, arena::kStart, 2 * arena::kSize, arena::kStart,
                        kabi::kAccessLocalWrite | kabi::kAccessOnDemand)) {}

// That of a QP is the beginning of this, and the stock provider's for an SRQ is the first field.
Data Objects::Queue() {
  kabi::CreateCqCommand command = input.Scribbled(kabi::CreateCqCommand{
      .queue = {input.Either() ? arena::kStart + 0x1000 : 0, AsyncFd(), input.Near(0U)},
      .wc_fields = input.Near<uint64_t>(0),
      .parent_domain = Pd(),
      .extended = input.Either()});
  command.queue.ring_memory = arena::Address(command.queue.ring_memory);
  Data bytes = BytesOf(command);
  if (input.Rarely()) bytes.resize(input.Below(48));
  return bytes;
}

Data Objects::Greeting() {
  return BytesOf(kabi::GetContextCommand{input.Near(input.Either() ? 0 : kabi::kUrxeAbiVersion)});
}

Command PickCommand(Objects& o) {
  Input& in = o.input;
  const uint32_t drawn = in.Below(kChoices);
  const auto make = [&](const auto& request, Data driver = {}) {
    return Spoiled(o, drawn, request, std::move(driver));
  };
  switch (drawn) {
    case IB_USER_VERBS_CMD_GET_CONTEXT:
      return make(ib_uverbs_get_context{}, o.Greeting());
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
    case IB_USER_VERBS_CMD_ALLOC_PD:
    case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL:
      return make(ib_uverbs_alloc_pd{});
    case IB_USER_VERBS_CMD_QUERY_PORT:
      return make(ib_uverbs_query_port{.port_num = 1});
    case IB_USER_VERBS_CMD_DEALLOC_PD:
    case IB_USER_VERBS_CMD_DESTROY_AH:
    case IB_USER_VERBS_CMD_DEREG_MR:
    case IB_USER_VERBS_CMD_DEALLOC_MW:
    case IB_USER_VERBS_CMD_CLOSE_XRCD:
      return make(kabi::Handle{o.Handle()});
    case IB_USER_VERBS_CMD_DESTROY_CQ:
    case IB_USER_VERBS_CMD_DESTROY_SRQ:
    case IB_USER_VERBS_CMD_QUERY_SRQ:
    case IB_USER_VERBS_CMD_DESTROY_QP:
    case IB_USER_VERBS_CMD_QUERY_QP:
      return make(ib_uverbs_destroy_qp{0, o.Handle()});
    case IB_USER_VERBS_CMD_CREATE_AH:
      return make(AhCreation(o));
    case IB_USER_VERBS_CMD_REG_MR:
      return make(Registration(o, ib_uverbs_reg_mr{}));
    case IB_USER_VERBS_CMD_REREG_MR:
      return make(Registration(o, ib_uverbs_rereg_mr{0, o.Handle(o.mr.mr_handle), in.Below(9)}));
    case IB_USER_VERBS_CMD_ALLOC_MW:
      return make(ib_uverbs_alloc_mw{0, o.Pd(), static_cast<uint8_t>(1 ^ in.Below(4))});
    case IB_USER_VERBS_CMD_CREATE_CQ:
      return make(ib_uverbs_create_cq{.cqe = in.Near(4U), .comp_channel = o.Channel()}, o.Queue());
    case IB_USER_VERBS_CMD_RESIZE_CQ:
      return make(ib_uverbs_resize_cq{0, o.Cq(), in.Near(4U)});
    case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ:
      return make(ib_uverbs_req_notify_cq{o.Cq(), in.Either()});
    case IB_USER_VERBS_CMD_CREATE_QP:
      return make(QpCreation<ib_uverbs_create_qp>(o), o.Queue());
    case IB_USER_VERBS_CMD_MODIFY_QP:
    case IB_USER_VERBS_CMD_POLL_CQ:  // The device lacks it, so QPs get its turn.
      return Spoiled(o, IB_USER_VERBS_CMD_MODIFY_QP, QpModification(o));
    case IB_USER_VERBS_CMD_POST_SEND:
      return make(ib_uverbs_post_send{0, o.Qp()});
    case IB_USER_VERBS_CMD_ATTACH_MCAST:
    case IB_USER_VERBS_CMD_DETACH_MCAST:
      return make(Port(o));
    case IB_USER_VERBS_CMD_CREATE_SRQ:
      return make(ib_uverbs_create_srq{0, 0, o.Pd(), in.Near(4U), in.Near(1U)}, o.Queue());
    case IB_USER_VERBS_CMD_CREATE_XSRQ:
      return make(ib_uverbs_create_xsrq{0, 0, in.Below(4), o.Pd(), in.Near(4U), in.Near(1U), 0, 0,
                                        o.Xrcd(), o.Cq()},
                  o.Queue());
    case IB_USER_VERBS_CMD_MODIFY_SRQ:
      return make(ib_uverbs_modify_srq{o.Srq(), in.Below(5), in.Near(4U), in.Near(0U)}, o.Queue());
    case IB_USER_VERBS_CMD_OPEN_XRCD:
      return make(ib_uverbs_open_xrcd{0, static_cast<uint32_t>(o.Channel()),
                                      in.Pick<uint32_t>({O_CREAT, 0, O_CREAT | O_EXCL})});
    case IB_USER_VERBS_CMD_OPEN_QP:
      return make(ib_uverbs_open_qp{0, 0, o.Xrcd(), o.station.receiver.number, o.QpType()},
                  o.Queue());
    case kQueryDeviceEx:
      return Spoiled(o, kExtended | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, ib_uverbs_ex_query_device{});
    case kCreateCqEx:
      return Spoiled(o, kExtended | IB_USER_VERBS_EX_CMD_CREATE_CQ,
                     ib_uverbs_ex_create_cq{
                         .cqe = in.Near(4U), .comp_channel = o.Channel(), .flags = in.Below(5)},
                     o.Queue());
    case kCreateQpEx:
      return Spoiled(o, kExtended | IB_USER_VERBS_EX_CMD_CREATE_QP,
                     QpCreation<ib_uverbs_ex_create_qp>(o), o.Queue());
    case kThreadDomain:
      return Spoiled(o, kabi::kAllocThreadDomain, kabi::AllocThreadDomain{});
    case kDomainByHandle:
      return Spoiled(o, in.Pick<uint32_t>({kabi::kDeallocThreadDomain, kabi::kFindDomain}),
                     kabi::Handle{o.Handle()});
    case kParentDomain:
      return Spoiled(o, kabi::kAllocParentDomain,
                     kabi::AllocParentDomain{0, o.Pd(), o.Handle(kabi::kNoHandle)});
    case kCopy:
      return Spoiled(o, kabi::kCopyDeviceMemory,
                     kabi::CopyDeviceMemory{arena::kStart, in.Near<uint64_t>(0),
                                            in.Near<uint64_t>(8), o.Handle(), in.Either()});
    default:
      // Whatever it is, it has no room for a pointer or a descriptor.
      return {in.Near(drawn) ^ (in.Either() ? kExtended : 0), Data(in.Below(5))};
  }
}

void WriteCommand(Objects& o, int fd) {
  Input& in = o.input;
  const Command command = PickCommand(o);
  const size_t body = command.request.size() + command.driver.size();
  const auto words = [&](size_t count) { return in.Near(static_cast<uint16_t>(count)); };
  Data written;
  if (command.IsExtended()) {
    const auto request_words = static_cast<uint16_t>(command.request.size() / 8);
    written = BytesOf(ib_uverbs_cmd_hdr{command.number, request_words, words(48)});
    Append(written, BytesOf(ib_uverbs_ex_cmd_hdr{o.Pointer(), words(command.driver.size() / 8),
                                                 words(8), in.Near(0U)}));
  } else {
    written = BytesOf(ib_uverbs_cmd_hdr{command.number,
                                        words((sizeof(ib_uverbs_cmd_hdr) + body) / 4), words(96)});
  }
  Append(written, command.request);
  Append(written, command.driver);
  if (in.Rarely()) written.resize(in.Below(written.size()));
  const bool accepted = Emulator().write(fd, written.data(), written.size()) > 0;
  Count(accepted ? "writes accepted" : "writes refused");
}

}  // namespace urxe::fuzz
