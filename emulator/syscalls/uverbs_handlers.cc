#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "emulator/syscalls/data_path.h"
#include "emulator/syscalls/uverbs_file.h"

namespace urxe::syscalls {
namespace {

using device::CompletionQueue;
using device::QueuePair;
using Held = device::ProcessLock::Held;

template <typename T>
Result<> Discard(Result<T> result) {
  if (!result) return Pass(result);
  return {};
}

template <typename Driver>
Result<> CheckDriverRoom(const Command& command) {
  if (command.DriverResponseRoom() < sizeof(Driver))
    return Refuse(EINVAL, "there is no room for the driver's response");
  return {};
}

}  // namespace

Result<int> UverbsFile::OpenEventFile(EventFile::Kind kind,
                                      const std::shared_ptr<device::EventQueue>& queue) {
  auto file = std::make_shared<EventFile>(kind, process_.Lock(), queue);
  return files_.Add(Fd(fcntl(queue->Socket(), F_DUPFD_CLOEXEC, 0)), std::move(file));
}

Result<QueuePair*> UverbsFile::FindQp(uint32_t handle, Call& call) {
  auto qp = context_->Objects().Get<QueuePair>(handle);
  if (!qp) return Pass(qp);
  call.qp = (*qp)->Number();
  return qp->get();
}

std::optional<int> UverbsFile::RingFile(const Call& call) const {
  return own_provider_ ? std::nullopt : std::optional(call.fd);
}

Result<> UverbsFile::GetContext(Call& call) {
  const uint32_t version = call.command.DriverRequest<kabi::GetContextCommand>().version;
  if (version != 0 && version != kabi::kUrxeAbiVersion)
    return Refuse(EINVAL, "the provider is of another version of urxe");
  auto events = device::EventQueue::Create();
  if (!events) return Pass(events);
  auto context = std::make_unique<device::Context>(device::Owner{process_, device_, *events});
  {
    const Held held(process_.Lock());
    if (context_) return Refuse(EINVAL, "the descriptor has a context already");
    context_ = std::move(context);
    own_provider_ = version != 0;
  }
  auto fd = OpenEventFile(EventFile::Kind::kAsync, *events);
  if (!fd) return Pass(fd);
  return call.command.Respond(
      ib_uverbs_get_context_resp{static_cast<uint32_t>(*fd), device_.Abilities().num_comp_vectors},
      kabi::GetContextResponse{&kDataPath});
}

Result<> UverbsFile::QueryDevice(Call& call) { return call.command.Respond(device_.Query().base); }

Result<> UverbsFile::QueryDeviceEx(Call& call) {
  const auto request = call.command.Request<ib_uverbs_ex_query_device>();
  if (request.comp_mask != 0 || request.reserved != 0) return Refuse(EINVAL, "comp_mask is not 0");
  ib_uverbs_ex_query_device_resp response = device_.Query();
  response.response_length = std::min(sizeof(response), call.command.ResponseRoom());
  return call.command.Respond(response);
}

Result<> UverbsFile::QueryPort(Call& call) {
  auto port = device_.QueryPort(call.command.Request<ib_uverbs_query_port>().port_num);
  if (!port) return Pass(port);
  return call.command.Respond(*port);
}

Result<> UverbsFile::AllocPd(Call& call) {
  auto handle = context_->AllocateDomain();
  if (!handle) return Pass(handle);
  return call.command.Respond(ib_uverbs_alloc_pd_resp{*handle});
}

Result<> UverbsFile::DeallocPd(Call& call) {
  return Discard(context_->Objects().Remove<device::ProtectionDomain>(
      call.command.Request<ib_uverbs_dealloc_pd>().pd_handle));
}

Result<> UverbsFile::RegMr(Call& call) {
  const auto request = call.command.Request<ib_uverbs_reg_mr>();
  const memory::Region region{.memory = {request.start, request.length},
                              .iova = request.hca_va,
                              .access = request.access_flags};
  if (auto admitted = memory::Admit(region, device_.Abilities()); !admitted) return admitted;

  const Held held(process_.Lock());
  auto created = context_->Register(request.pd_handle, region);
  if (!created) return Pass(created);
  const auto key = static_cast<uint32_t>(created->object->Key());
  return call.command.Respond(ib_uverbs_reg_mr_resp{created->handle, key, key});
}

Result<> UverbsFile::DeregMr(Call& call) {
  return Discard(context_->Objects().Remove<device::MemoryRegion>(
      call.command.Request<ib_uverbs_dereg_mr>().mr_handle));
}

Result<> UverbsFile::CreateCompChannel(Call& call) {
  auto events = device::EventQueue::Create();
  if (!events) return Pass(events);
  auto fd = OpenEventFile(EventFile::Kind::kCompletions, *events);
  if (!fd) return Pass(fd);
  return call.command.Respond(ib_uverbs_create_comp_channel_resp{static_cast<uint32_t>(*fd)});
}

Result<> UverbsFile::CreateCq(Call& call) {
  const auto request = call.command.Request<ib_uverbs_create_cq>();
  return CreateCqFrom({request.user_handle, request.cqe, request.comp_vector, request.comp_channel},
                      call);
}

Result<> UverbsFile::CreateCqEx(Call& call) {
  const auto request = call.command.Request<ib_uverbs_ex_create_cq>();
  if (request.comp_mask != 0 || request.reserved != 0) return Refuse(EINVAL, "comp_mask is not 0");
  return CreateCqFrom(request, call);
}

Result<> UverbsFile::CreateCqFrom(const ib_uverbs_ex_create_cq& request, Call& call) {
  const Command& command = call.command;
  auto room = own_provider_ ? CheckDriverRoom<kabi::CreateCqResponse>(command)
                            : CheckDriverRoom<rxe_create_cq_resp>(command);
  if (!room) return room;
  std::shared_ptr<device::EventQueue> channel;
  if (request.comp_channel >= 0) {
    const auto file = std::dynamic_pointer_cast<EventFile>(files_.Find(request.comp_channel));
    if (file) channel = file->Channel();
    if (!channel)
      return Refuse(EBADF, "descriptor {} is no completion channel", request.comp_channel);
  }

  const Held held(process_.Lock());
  auto created = context_->CreateCq(request, command.DriverRequest<kabi::CreateCqCommand>(),
                                    std::move(channel), RingFile(call));
  if (!created) return Pass(created);
  CompletionQueue& cq = *created->object;
  const ib_uverbs_ex_create_cq_resp response{{created->handle, cq.Capacity()}, 0, sizeof(response)};
  return own_provider_ ? command.Respond(response, kabi::CreateCqResponse{&cq})
                       : command.Respond(response, rxe_create_cq_resp{cq.Location()});
}

Result<> UverbsFile::ReqNotifyCq(Call& call) {
  const auto request = call.command.Request<ib_uverbs_req_notify_cq>();
  auto cq = context_->Objects().Get<CompletionQueue>(request.cq_handle);
  if (!cq) return Pass(cq);
  (*cq)->Arm(request.solicited_only != 0);
  return {};
}

Result<> UverbsFile::DestroyCq(Call& call) {
  auto cq = context_->Objects().Remove<CompletionQueue>(
      call.command.Request<ib_uverbs_destroy_cq>().cq_handle);
  if (!cq) return Pass(cq);
  return call.command.Respond((*cq)->EventsReported());
}

Result<> UverbsFile::CreateQp(Call& call) {
  const auto plain = call.command.Request<ib_uverbs_create_qp>();
  // The extended request begins with the same fields, less the response's address.
  ib_uverbs_ex_create_qp request{};
  std::memcpy(&request, reinterpret_cast<const std::byte*>(&plain) + sizeof(plain.response),
              offsetof(ib_uverbs_ex_create_qp, reserved));
  return CreateQpFrom(request, call);
}

Result<> UverbsFile::CreateQpEx(Call& call) {
  return CreateQpFrom(call.command.Request<ib_uverbs_ex_create_qp>(), call);
}

Result<> UverbsFile::CreateQpFrom(const ib_uverbs_ex_create_qp& request, Call& call) {
  const Command& command = call.command;
  auto room = own_provider_ ? CheckDriverRoom<kabi::CreateQpResponse>(command)
                            : CheckDriverRoom<rxe_create_qp_resp>(command);
  if (!room) return room;
  auto created =
      context_->CreateQp(request, command.DriverRequest<kabi::CreateQpCommand>(), RingFile(call));
  if (!created) return Pass(created);
  QueuePair& qp = *created->object;
  const device::QpCapacities& got = qp.Capacities();
  const ib_uverbs_ex_create_qp_resp response{
      {created->handle, Value(qp.Number()), got.max_send_wr, got.max_recv_wr, got.max_send_sge,
       got.max_recv_sge, got.max_inline_data},
      0,
      sizeof(response)};
  return own_provider_ ? command.Respond(response, kabi::CreateQpResponse{&qp})
                       : command.Respond(response, qp.Locations());
}

Result<> UverbsFile::ModifyQp(Call& call) {
  const auto request = call.command.Request<ib_uverbs_modify_qp>();
  auto qp = FindQp(request.qp_handle, call);
  if (!qp) return Pass(qp);
  return (*qp)->Modify(request);
}

Result<> UverbsFile::QueryQp(Call& call) {
  auto qp = FindQp(call.command.Request<ib_uverbs_query_qp>().qp_handle, call);
  if (!qp) return Pass(qp);
  return call.command.Respond((*qp)->Query());
}

Result<> UverbsFile::DestroyQp(Call& call) {
  auto qp =
      context_->Objects().Remove<QueuePair>(call.command.Request<ib_uverbs_destroy_qp>().qp_handle);
  if (!qp) return Pass(qp);
  return call.command.Respond(ib_uverbs_destroy_qp_resp{(*qp)->EventsReported()});
}

Result<> UverbsFile::PostSend(Call& call) {
  const auto request = call.command.Request<ib_uverbs_post_send>();
  auto qp = FindQp(request.qp_handle, call);
  if (!qp) return Pass(qp);
  if (request.wr_count != 0)
    return Refuse(EINVAL, "work requests go into the ring, not into the command");
  return (*qp)->RingDoorbell();
}

}  // namespace urxe::syscalls
