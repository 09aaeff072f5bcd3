// The handlers for CQs, SRQs and QPs.

#include <cstring>

#include "emulator/kernel/uverbs/handlers.h"
#include "emulator/kernel/uverbs/stock_verbs.h"

namespace urxe::kernel::uverbs {
namespace {

using verbs::CompletionQueue;
using verbs::QpHandle;
using verbs::QueuePair;
using verbs::SharedReceiveQueue;

verbs::RingBacking RingsFor(const Call& call, uintptr_t lent = 0) {
  const bool of_rxe = !call.session.own_provider && !call.session.vendor;
  return {of_rxe ? std::optional(call.fd) : std::nullopt, lent};
}

// What the commands that make a queue share. `Locations` is the stock provider's response.
template <typename Locations>
Result<verbs::QueueResources> Prepare(Call& call) {
  const bool ours = call.session.own_provider;
  const size_t response = ours ? sizeof(kabi::QueueResponse<void>) : sizeof(Locations);
  if (auto room = call.CheckDriverRoom(call.session.vendor ? 0 : response); !room)
    return Pass(room);
  const auto extension = call.Extension<kabi::QueueCommand>();
  const int async_fd = ours && !call.driver_request.empty() ? extension.async_fd : call.async_fd;
  auto events =
      async_fd < 0 ? call.session.async_events : call.FindEvents(EventFile::Kind::kAsync, async_fd);
  if (!events) return Pass(events);
  return verbs::QueueResources{RingsFor(call, extension.ring_memory), std::move(*events)};
}

template <typename Cookie, typename Locations>
Result<> Announce(const Call& call, const verbs::QueueResources& setting, Cookie* cookie,
                  const Locations& locations, const verbs::QpCapacities& room = {}) {
  return call.session.own_provider
             ? call.RespondAsDriver(kabi::QueueResponse<Cookie>{
                   cookie, setting.rings.used, room.max_send_sge, room.max_inline_data})
             : call.RespondAsDriver(locations);
}

Result<ib_uverbs_create_qp_resp> AnnounceQp(const Call& call, const verbs::QueueResources& setting,
                                            const verbs::Created<QpHandle>& created) {
  QueuePair& qp = created.object->Qp();
  const verbs::QpCapacities& got = qp.Announced();
  return Announce<kabi::QpCookie>(call, setting, &qp, qp.Locations(), qp.Capacities()).map([&] {
    return ib_uverbs_create_qp_resp{created.handle,     Value(qp.Number()), got.max_send_wr,
                                    got.max_recv_wr,    got.max_send_sge,   got.max_recv_sge,
                                    got.max_inline_data};
  });
}

// `count_at` is where in the program's object its events are counted as acknowledged.
template <typename Queue>
check::EventCount CountOf(const Queue& queue, const process::EventQueue::Source& events,
                          size_t count_at) {
  return {events.user_handle + count_at, events.reported, Name(Queue::kKind), events.last_taken,
          queue.created};
}

// How many events the provider is to wait for. Their queue must be gone, so that no more are taken.
uint32_t ToAwait(Call& call, const check::EventCount& events) {
  if (check::Checker::OfProcess() == nullptr) return events.taken;
  return call.Unlocked([&] { return check::CheckAcknowledged(events); });
}

template <typename T>
Result<T*> Find(const Call& call, uint32_t handle) {
  return call.Context().Objects().Get<T>(handle).map(
      [](const std::shared_ptr<T>& found) { return found.get(); });
}

Result<QueuePair*> FindQp(Call& call, uint32_t handle) {
  return Find<QpHandle>(call, handle).map([&](QpHandle* found) {
    call.qp = found->Qp().Number();
    return &found->Qp();
  });
}

}  // namespace

Result<ib_uverbs_create_comp_channel_resp> CreateCompChannel(
    Call& call, const ib_uverbs_create_comp_channel& /*request*/) {
  return process::EventQueue::Create(EventFile::Kind::kCompletions)
      .and_then([&](const auto& events) { return call.OpenEvents(events); })
      .map([](int fd) { return ib_uverbs_create_comp_channel_resp{static_cast<uint32_t>(fd)}; });
}

Result<ib_uverbs_create_cq_resp> CreateCq(Call& call, const ib_uverbs_create_cq& request) {
  auto created = CreateCqEx(
      call, {request.user_handle, request.cqe, request.comp_vector, request.comp_channel});
  if (!created) return Pass(created);
  return created->base;
}

Result<ib_uverbs_ex_create_cq_resp> CreateCqEx(Call& call, const ib_uverbs_ex_create_cq& request) {
  if (request.comp_mask != 0 || request.reserved != 0) return Refuse(EINVAL, "comp_mask is not 0");
  auto setting = Prepare<rxe_create_cq_resp>(call);
  if (!setting) return Pass(setting);
  Result<std::shared_ptr<process::EventQueue>> channel;
  if (request.comp_channel >= 0)
    channel = call.FindEvents(EventFile::Kind::kCompletions, request.comp_channel);
  if (!channel) return Pass(channel);
  const auto& vendor = call.session.vendor;
  if (auto valid = vendor ? vendor->CheckCq(call, request.cqe) : Result<>(); !valid)
    return Pass(valid);
  auto created = call.Context().CreateCq(request, call.Extension<kabi::CreateCqCommand>(),
                                         std::move(*channel), *setting);
  if (!created) return Pass(created);
  CompletionQueue& cq = *created->object;
  if (!call.session.own_provider) WrapStockVerbs(call, request.user_handle);
  return (vendor ? vendor->AdoptCq(call, *created, request.user_handle)
                 : Announce<kabi::CqCookie>(call, *setting, &cq, rxe_create_cq_resp{cq.Location()}))
      .map([&] {
        return ib_uverbs_ex_create_cq_resp{{created->handle, cq.Announced()}};
      });
}

Result<ib_uverbs_resize_cq_resp> ResizeCq(Call& call, const ib_uverbs_resize_cq& request) {
  auto cq = Find<CompletionQueue>(call, request.cq_handle);
  if (!cq) return Pass(cq);
  const auto announced = [&] { return ib_uverbs_resize_cq_resp{(*cq)->Announced()}; };
  if (call.session.vendor)
    return call.session.vendor->ResizeCq(call, **cq, request.cqe).map(announced);
  verbs::RingBacking place = RingsFor(call);
  return call.CheckDriverRoom(place.uverbs_fd ? sizeof(rxe_resize_cq_resp) : 0)
      .and_then([&] { return (*cq)->Resize(request.cqe, place); })
      .and_then([&] { return call.RespondAsDriver(rxe_resize_cq_resp{(*cq)->Location()}); })
      .map(announced);
}

Result<> ModifyCq(Call& call, const ib_uverbs_ex_modify_cq& request) {
  if (auto able = call.Context().GetProfile().Require(Capability::kModifyCq); !able) return able;
  if (request.attr_mask == 0 || request.reserved != 0)
    return Refuse(EINVAL, "attr_mask asks for no change");
  if (request.attr_mask != kabi::kCqModerate)
    return Refuse(EOPNOTSUPP, "the device lacks what attr_mask {:#x} asks for", request.attr_mask);
  return Find<CompletionQueue>(call, request.cq_handle)
      .and_then([&](CompletionQueue* cq) { return cq->Moderate(request.attr); })
      .map([&] { call.session.device.Used().Note(Capability::kModifyCq); });
}

Result<> ReqNotifyCq(Call& call, const ib_uverbs_req_notify_cq& request) {
  return Find<CompletionQueue>(call, request.cq_handle).map([&](CompletionQueue* cq) {
    cq->Arm(request.solicited_only != 0);
  });
}

Result<ib_uverbs_destroy_cq_resp> DestroyCq(Call& call, const ib_uverbs_destroy_cq& request) {
  auto cq = call.Context().Objects().Remove<CompletionQueue>(request.cq_handle);
  if (!cq) return Pass(cq);
  using Head = kabi::ExtendedCqHead;
  const auto completions =
      CountOf(**cq, (*cq)->Notifications(), offsetof(Head, comp_events_completed));
  const auto errors = CountOf(**cq, (*cq)->Events(), offsetof(Head, async_events_completed));
  cq->reset();
  return ib_uverbs_destroy_cq_resp{ToAwait(call, completions), ToAwait(call, errors)};
}

Result<ib_uverbs_create_srq_resp> CreateSrq(Call& call, const ib_uverbs_create_srq& request) {
  return CreateSrqEx(call, {.user_handle = request.user_handle,
                            .srq_type = IB_UVERBS_SRQT_BASIC,
                            .pd_handle = request.pd_handle,
                            .max_wr = request.max_wr,
                            .max_sge = request.max_sge});
}

Result<ib_uverbs_create_srq_resp> CreateSrqEx(Call& call, const ib_uverbs_create_xsrq& asked) {
  ib_uverbs_create_xsrq request = asked;
  const auto& vendor = call.session.vendor;
  if (auto valid = vendor ? vendor->PrepareSrq(call, request) : Result<>(); !valid)
    return Pass(valid);
  auto setting = Prepare<rxe_create_srq_resp>(call);
  if (!setting) return Pass(setting);
  if (request.srq_type == IB_UVERBS_SRQT_XRC) call.HoldForSetUp();
  auto created =
      call.Context().CreateSrq(request, call.Extension<kabi::QueueCommand>().init_mask, *setting);
  if (!created) return Pass(created);
  SharedReceiveQueue& srq = *created->object;
  return (vendor ? vendor->AdoptSrq(call, srq)
                 : Announce<kabi::SrqCookie>(call, *setting, &srq,
                                             rxe_create_srq_resp{srq.Location(), srq.Number()}))
      .map([&] {
        return ib_uverbs_create_srq_resp{created->handle, srq.Query().max_wr, srq.Query().max_sge,
                                         srq.Number()};
      });
}

Result<> ModifySrq(Call& call, const ib_uverbs_modify_srq& request) {
  auto srq = Find<SharedReceiveQueue>(call, request.srq_handle);
  if (!srq) return Pass(srq);
  verbs::RingBacking place = RingsFor(call);
  // The command has no response, so the stock provider says where to store the new ring's location.
  const bool tells = place.uverbs_fd && (request.attr_mask & kabi::kSrqMaxWr) != 0;
  const memory::UserRange location{
      memory::Padded<rxe_modify_srq_cmd>(call.driver_request).mmap_info_addr,
      tells ? sizeof(mminfo) : 0};
  return Call::CheckWritable(location)
      .and_then([&] { return (*srq)->Modify(request, place); })
      .and_then([&] { return Call::Respond(location, (*srq)->Location()); });
}

Result<ib_uverbs_query_srq_resp> QuerySrq(Call& call, const ib_uverbs_query_srq& request) {
  return Find<SharedReceiveQueue>(call, request.srq_handle).map(&SharedReceiveQueue::Reported);
}

Result<ib_uverbs_destroy_srq_resp> DestroySrq(Call& call, const ib_uverbs_destroy_srq& request) {
  auto srq = call.Context().Objects().Remove<SharedReceiveQueue>(request.srq_handle);
  if (!srq) return Pass(srq);
  const auto events = CountOf(**srq, (*srq)->Events(), offsetof(kabi::SrqHead, events_completed));
  srq->reset();
  return ib_uverbs_destroy_srq_resp{ToAwait(call, events)};
}

Result<ib_uverbs_create_qp_resp> CreateQp(Call& call, const ib_uverbs_create_qp& request) {
  // The extended request begins with the same fields, less the response's address.
  ib_uverbs_ex_create_qp extended{};
  std::memcpy(&extended, reinterpret_cast<const std::byte*>(&request) + sizeof(request.response),
              offsetof(ib_uverbs_ex_create_qp, reserved));
  auto created = CreateQpEx(call, extended);
  if (!created) return Pass(created);
  return created->base;
}

Result<ib_uverbs_ex_create_qp_resp> CreateQpEx(Call& call, const ib_uverbs_ex_create_qp& request) {
  auto setting = Prepare<rxe_create_qp_resp>(call);
  if (!setting) return Pass(setting);
  const auto& vendor = call.session.vendor;
  if (vendor) {
    auto capacities = vendor->PrepareQp(call, kabi::QpType{request.qp_type});
    if (!capacities) return Pass(capacities);
    setting->fed = *capacities;
  }
  call.HoldForSetUp();
  auto created =
      call.Context().CreateQp(request, call.Extension<kabi::CreateQpCommand>(), *setting);
  if (!created) return Pass(created);
  if (!vendor) {
    return AnnounceQp(call, *setting, *created).map([](const ib_uverbs_create_qp_resp& base) {
      return ib_uverbs_ex_create_qp_resp{base};
    });
  }
  QueuePair& qp = created->object->Qp();
  // Its provider has decided the sizes.
  return vendor->AdoptQp(call, qp, request.user_handle).map([&] {
    return ib_uverbs_ex_create_qp_resp{{created->handle, Value(qp.Number()), request.max_send_wr,
                                        request.max_recv_wr, request.max_send_sge,
                                        request.max_recv_sge, request.max_inline_data}};
  });
}

Result<ib_uverbs_create_qp_resp> OpenQp(Call& call, const ib_uverbs_open_qp& request) {
  auto setting = Prepare<rxe_create_qp_resp>(call);
  if (!setting) return Pass(setting);
  call.HoldForSetUp();
  return call.Context().OpenQp(request, *setting).and_then([&](const auto& opened) {
    return AnnounceQp(call, *setting, opened);
  });
}

Result<> ModifyQp(Call& call, const ib_uverbs_modify_qp& request) {
  return FindQp(call, request.qp_handle).and_then([&](QueuePair* qp) {
    return qp->Modify(request);
  });
}

Result<ib_uverbs_query_qp_resp> QueryQp(Call& call, const ib_uverbs_query_qp& request) {
  return call.session.device.Use(Capability::kQueryQp)
      .and_then([&] { return FindQp(call, request.qp_handle); })
      .map([](QueuePair* qp) {
        qp->Pull();
        return qp->Query();
      });
}

Result<ib_uverbs_destroy_qp_resp> DestroyQp(Call& call, const ib_uverbs_destroy_qp& request) {
  auto qp = call.Context().Objects().Remove<QpHandle>(request.qp_handle);
  if (!qp) return Pass(qp);
  const auto events = CountOf(**qp, (*qp)->Events(), offsetof(kabi::QpHead, events_completed));
  qp->reset();
  return ib_uverbs_destroy_qp_resp{ToAwait(call, events)};
}

Result<ib_uverbs_post_send_resp> PostSend(Call& call, const ib_uverbs_post_send& request) {
  auto qp = FindQp(call, request.qp_handle);
  if (!qp) return Pass(qp);
  if (request.wr_count != 0)
    return Refuse(EINVAL, "work requests go into the ring, not into the command");
  return (*qp)->RingDoorbell().map([] { return ib_uverbs_post_send_resp{}; });
}

Result<> AttachMcast(Call& call, const ib_uverbs_attach_mcast& request) {
  return FindQp(call, request.qp_handle).and_then([&](QueuePair* qp) {
    return qp->AttachGroup(wire::Address::FromV6(request.gid), request.mlid);
  });
}

Result<> DetachMcast(Call& call, const ib_uverbs_detach_mcast& request) {
  return FindQp(call, request.qp_handle).and_then([&](QueuePair* qp) {
    return qp->DetachGroup(wire::Address::FromV6(request.gid));
  });
}

}  // namespace urxe::kernel::uverbs
