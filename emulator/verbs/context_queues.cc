// A context's CQs, SRQs and QPs.

#include "emulator/journal/journal.h"
#include "emulator/verbs/checks.h"
#include "emulator/verbs/context.h"

namespace urxe::verbs {
namespace {

using kabi::QpType;

constexpr uint64_t kTimeFields = kabi::kWcTimestamp | kabi::kWcWallClock;

Capabilities NeededForCq(const ib_uverbs_ex_create_cq& request,
                         const kabi::CreateCqCommand& extension) {
  const bool timed = (extension.wc_fields & kTimeFields) != 0 ||
                     (request.flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION) != 0;
  return (extension.extended != 0 ? Capabilities(Capability::kExtendedCq) : Capabilities()) |
         (timed ? Capabilities(Capability::kTimestamps) : Capabilities());
}

Result<> CheckCq(const ib_uverbs_ex_create_cq& request, const kabi::CreateCqCommand& extension,
                 const Profile& profile) {
  if (const uint64_t missing = extension.wc_fields & ~(kabi::kWcStandardFields | kTimeFields))
    return Refuse(EOPNOTSUPP, "the device lacks wc_flags {:#x}", missing);
  if (const uint32_t missing =
          extension.queue.init_mask & ~(kabi::kCqInitFlags | kabi::kCqInitParentDomain)) {
    return Refuse(EOPNOTSUPP, "the device lacks what comp_mask {:#x} asks for", missing);
  }
  if (const uint32_t missing = request.flags & ~(IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN |
                                                 IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION))
    return Refuse(EOPNOTSUPP, "the device lacks the CQ flags {:#x}", missing);
  if (request.comp_vector >= profile.num_comp_vectors) {
    return Refuse(EINVAL, "comp_vector {} is not below num_comp_vectors {}", request.comp_vector,
                  profile.num_comp_vectors);
  }
  return {};
}

Result<> CheckSrq(const ib_uverbs_create_xsrq& request, uint32_t init_mask,
                  const Profile& profile) {
  if (request.srq_type > IB_UVERBS_SRQT_TM)
    return Refuse(EINVAL, "there are no SRQs of type {}", request.srq_type);
  if (request.srq_type == IB_UVERBS_SRQT_TM)
    return Refuse(EOPNOTSUPP, "the device lacks tag matching");

  if (const uint32_t missing = init_mask & ~kabi::kSrqInitKnown) {
    return Refuse(EOPNOTSUPP, "the device lacks what comp_mask {:#x} asks for", missing);
  }
  return SharedReceiveQueue::CheckSize(request.max_wr, profile).and_then([&] {
    return AtMost("max_sge", request.max_sge, profile.max_srq_sge);
  });
}

}  // namespace

template <typename T>
Result<> Context::LookUp(uint32_t handle, std::string_view role, std::shared_ptr<T>& object) const {
  object = objects_.Get<T>(handle).value_or(nullptr);
  if (!object) return Refuse(EINVAL, "it needs {} of its own context", role);
  return {};
}

Result<Created<CompletionQueue>> Context::CreateCq(const ib_uverbs_ex_create_cq& request,
                                                   const kabi::CreateCqCommand& extension,
                                                   std::shared_ptr<process::EventQueue> channel,
                                                   QueueResources& setting) {
  if (auto able = Use(NeededForCq(request, extension)); !able) return Pass(able);
  if (auto allowed = CheckCq(request, extension, GetProfile()); !allowed) return Pass(allowed);
  if (auto allowed = CompletionQueue::CheckSize(request.cqe, GetProfile()); !allowed)
    return Pass(allowed);
  std::shared_ptr<ProtectionDomain> parent;
  if ((extension.queue.init_mask & kabi::kCqInitParentDomain) != 0) {
    if (auto found = LookUp(extension.parent_domain, "a parent domain", parent); !found)
      return Pass(found);
    if (!parent->IsParent()) return Refuse(EINVAL, "parent_domain is a plain PD");
  }
  auto share = owner_.device.completion_queues.Take();
  if (!share) return Pass(share);
  auto storage = CompletionQueue::Allocate(request.cqe, GetProfile(), setting.rings);
  if (!storage) return Pass(storage);
  const uint64_t fields = extension.extended != 0 ? extension.wc_fields : kabi::kWcStandardFields;
  Used().Reach(&Profile::max_cqe, request.cqe);
  Used().Reach(&Profile::num_comp_vectors, request.comp_vector + 1);
  const auto created = AddObject<CompletionQueue>(
      owner_,
      CompletionQueue::Parts{std::move(*share), std::move(*storage), std::move(channel),
                             std::move(parent), listing_.Id(), fields,
                             (request.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) != 0, request.cqe},
      setting.async_events, request.user_handle);
  return WithRecord(created, created.object->Record());
}

Result<Created<SharedReceiveQueue>> Context::CreateSrq(const ib_uverbs_create_xsrq& request,
                                                       uint32_t init_mask,
                                                       QueueResources& setting) {
  std::shared_ptr<ProtectionDomain> domain;
  std::shared_ptr<XrcdHandle> xrc;
  std::shared_ptr<CompletionQueue> cq;
  Result<> allowed =
      Use(request.srq_type == IB_UVERBS_SRQT_XRC ? Capability::kSrq | Capability::kXrc
                                                 : Capability::kSrq);
  if (allowed) allowed = CheckSrq(request, init_mask, GetProfile());
  if (allowed) allowed = LookUp(request.pd_handle, "a PD", domain);
  if (allowed && request.srq_type == IB_UVERBS_SRQT_XRC) {
    allowed = LookUp(request.xrcd_handle, "an XRC domain", xrc).and_then([&] {
      return LookUp(request.cq_handle, "a CQ", cq);
    });
  }
  if (!allowed) return Pass(allowed);

  auto share = owner_.device.receive_queues.Take();
  if (!share) return Pass(share);
  const uint32_t max_sge = SrqSges(request.max_sge, GetProfile());
  const uint32_t max_wr = GetProfile().Granted(request.max_wr, GetProfile().max_srq_wr);
  auto memory =
      RingMemory::Create(transport::ReceiveQueue::ShapeFor(max_wr, max_sge), setting.rings);
  if (!memory) return Pass(memory);
  Result<std::unique_ptr<XrcEntrance>> entrance;
  if (xrc && xrc->domain->IsShared()) entrance = XrcEntrance::Open(owner_, *xrc->domain);
  if (!entrance) return Pass(entrance);
  Used().Reach(&Profile::max_srq_wr, request.max_wr);
  Used().Reach(&Profile::max_srq_sge, std::max(request.max_sge, 1U));
  const registry::SrqRecord record{domain->Id(), cq ? cq->listing.Id() : 0,
                                   static_cast<uint8_t>(request.srq_type)};
  return WithRecord(
      AddObject<SharedReceiveQueue>(
          owner_,
          SharedReceiveQueue::Parts{std::move(*share), std::move(domain), std::move(xrc),
                                    std::move(cq), std::move(*memory), max_wr, max_sge,
                                    request.max_wr, std::move(*entrance)},
          setting.async_events, request.user_handle),
      record);
}

Result<QueuePair::Relations> Context::RelationsOf(const ib_uverbs_ex_create_qp& request) const {
  QueuePair::Relations relations;
  const QpType type{request.qp_type};
  if (type == QpType::kXrcReceive) return relations;
  Result<> found = LookUp(request.pd_handle, "a PD", relations.domain);
  if (found) found = LookUp(request.send_cq_handle, "a send CQ", relations.send_cq);
  if (found && type != QpType::kXrcSend) {
    found = LookUp(request.recv_cq_handle, "a receive CQ", relations.receive_cq);
    if (found && request.is_srq != 0) found = LookUp(request.srq_handle, "an SRQ", relations.srq);
  }
  if (!found) return Pass(found);
  if (relations.srq && relations.srq->Cq() != nullptr)
    return Refuse(EINVAL, "an XRC SRQ belongs to no QP");
  return relations;
}

Result<Created<QpHandle>> Context::CreateQp(const ib_uverbs_ex_create_qp& request,
                                            const kabi::CreateQpCommand& extension,
                                            QueueResources& setting) {
  auto capacities = CheckCreation(request, extension, GetProfile(), setting.fed);
  if (!capacities) return Pass(capacities);
  auto relations = RelationsOf(request);
  if (!relations) return Pass(relations);
  const QpType type{request.qp_type};
  std::shared_ptr<XrcdHandle> xrc;
  if (type == QpType::kXrcReceive) {
    // The command has the domain in the place of the PD.
    if (auto found = LookUp(request.pd_handle, "an XRC domain", xrc); !found) return Pass(found);
    relations->xrc = xrc->domain;
  }

  auto share = owner_.device.queue_pairs.Take();
  if (!share) return Pass(share);
  auto send_memory = RingMemory::Create(
      transport::SendQueue::ShapeFor(capacities->max_send_wr, capacities->max_send_sge,
                                     capacities->max_inline_data),
      setting.rings);
  if (!send_memory) return Pass(send_memory);
  auto receive_memory = RingMemory::Create(
      transport::ReceiveQueue::ShapeFor(capacities->max_recv_wr, capacities->max_recv_sge),
      setting.rings);
  if (!receive_memory) return Pass(receive_memory);
  const auto home_of = [](const auto& queue) { return queue ? &queue->home : nullptr; };
  // A stock provider posts under the whole lock, and a journal is the whole process's.
  const bool spread =
      send_memory->Location().size == 0 && !setting.fed && journal::Journal::OfProcess() == nullptr;
  auto engine = owner_.process.GetShards().Place(
      owner_.device,
      std::array{home_of(relations->send_cq), home_of(relations->receive_cq),
                 home_of(relations->srq)},
      spread);
  if (!engine) return Pass(engine);

  auto qp = std::make_shared<QueuePair>(
      owner_,
      QueuePair::Parts{std::move(*share), type, std::move(*relations), std::move(*send_memory),
                       std::move(*receive_memory), *capacities, request.sq_sig_all != 0,
                       setting.fed.has_value(),
                       (request.create_flags & IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK) != 0});
  if (auto attached = qp->Attach(**engine, setting.fed.value_or(AskedFor(request))); !attached)
    return Pass(attached);
  NoteCreation(request, extension, Used());
  if (auto added = xrc ? xrc->domain->Add(qp) : Result<>(); !added) return Pass(added);
  return AddObject<QpHandle>(std::move(qp), std::move(xrc), setting.async_events,
                             request.user_handle);
}

Result<Created<QpHandle>> Context::OpenQp(const ib_uverbs_open_qp& request,
                                          QueueResources& setting) {
  std::shared_ptr<XrcdHandle> xrc;
  if (auto found = LookUp(request.pd_handle, "an XRC domain", xrc); !found) return Pass(found);
  if (QpType{request.qp_type} != QpType::kXrcReceive)
    return Refuse(EINVAL, "only an XRC receive QP can be opened");
  if (auto engine = owner_.process.GetShards().StartFirst(owner_.device); !engine)
    return Pass(engine);
  std::shared_ptr<QueuePair> qp = xrc->domain->Find(wire::Qpn{request.qpn});
  if (!qp) return Refuse(EINVAL, "the domain has no QP {:#x}", request.qpn);
  return AddObject<QpHandle>(std::move(qp), std::move(xrc), setting.async_events,
                             request.user_handle);
}

}  // namespace urxe::verbs
