// A QP's life, its states and its multicast groups.

#include "emulator/verbs/queue_pair.h"

#include <algorithm>

#include "emulator/profile/names.h"
#include "emulator/run/infiniband.h"
#include "emulator/transport/connection.h"
#include "emulator/transport/unreliable.h"
#include "emulator/verbs/path.h"
#include "emulator/verbs/qp_transitions.h"

namespace urxe::verbs {

using kabi::QpState;
using kabi::QpType;

QueuePair::QueuePair(DeviceRef owner, Parts parts)
    : owner_(owner),
      parts_(std::move(parts)),
      endpoint_{.network = network_,
                .queues = *this,
                .scheduler = *this,
                .faults = *this,
                .diagnostics = *this,
                .profile = owner_.device.GetProfile(),
                .usage = owner_.device.Used(),
                .keys = owner_.device.keys,
                .type = parts_.type,
                .domain = parts_.relations.domain ? parts_.relations.domain->Identity()
                                                  : memory::Domain{},
                .send_queue{
                    parts_.type, parts_.send_memory.Ring().Holding(Capacities().max_send_wr),
                    Capacities().max_send_sge, InlineRoom(Capacities(), owner.device.GetProfile())},
                .receive_queue{parts_.receive_memory.Ring().Holding(Capacities().max_recv_wr),
                               Capacities().max_recv_sge,
                               owner.device.GetProfile().quirks.needs_receive_sge},
                .shares_receives = parts_.relations.srq || parts_.relations.xrc,
                // A provider that feeds it marks each request itself.
                .signal_all = parts_.signal_all && !parts_.is_fed} {}

QueuePair::~QueuePair() {
  if (program_ && engine_ != nullptr) program_->FetchSends();
  if (checks_) checks_->ReleaseAll();
  if (const auto& xrc = parts_.relations.xrc) xrc->Remove(Number());
  for (const link::Group& group : groups_) Leave(group);
  if (engine_ == nullptr) {
    LeaveCqs();
    return;
  }
  --owner_.device.qps_in_shard[shard_];
  Disconnect();
  engine_->Remove(*this);
  engine_->EndVerb();
}

Result<> QueuePair::Attach(process::Engine& engine, const QpCapacities& asked) {
  const auto is_taken = [&](run::QpId id) { return owner_.process.GetLedger().HasReceiver(id); };
  if (auto added = engine.Add(*this, Port().space, is_taken); !added) return added;
  Join(engine);
  endpoint_.qpn = run::QpnOf(Id());
  listing_ = owner_.process.List(owner_.device, Record());
  if (check::Checker::OfProcess() != nullptr) StartChecks(asked);
  return {};
}

void QueuePair::Join(process::Engine& engine) {
  engine_ = &engine;
  network_.engine = &engine;
  ++owner_.device.qps_in_shard[shard_ = engine.Shard()];
}

void QueuePair::StartChecks(const QpCapacities& asked) {
  const QpCapacities& granted = Capacities();
  // The stock provider would itself refuse what exceeds its announced sizes, and hide it from us.
  const QpCapacities& most = Locations().sq_mi.size != 0 ? granted : asked;
  const auto checks_of = [](const auto& queue) { return queue ? queue->Checks() : nullptr; };
  // Any process can connect a shared QP, so none has all of its story.
  const std::shared_ptr<XrcDomain>& xrc = parts_.relations.xrc;
  checks_ = std::make_unique<check::QpChecks>(check::QpChecks::Parts{
      .qp = endpoint_,
      .id = parts_.type == QpType::kUd || (xrc && xrc->IsShared()) ? run::QpId{} : Id(),
      .directory = engine_->QpDirectory(),
      .asked = {parts_.is_fed ? UINT32_MAX : std::min(most.max_send_wr, granted.max_send_wr),
                std::min(most.max_recv_wr, granted.max_recv_wr),
                std::min(most.max_send_sge, granted.max_send_sge),
                std::min(most.max_recv_sge, granted.max_recv_sge),
                std::min(most.max_inline_data, granted.max_inline_data)},
      .send_cq = checks_of(parts_.relations.send_cq),
      .receive_cq = checks_of(parts_.relations.receive_cq),
      .shared_receives = [=, this](uint32_t xrc_srq) { return checks_of(SrqFor(xrc_srq)); },
      .run = [this] { Run(); }});
}

Result<> QueuePair::CheckOwned() const {
  if (engine_ == nullptr)
    return Refuse(EINVAL, "the QP stayed with the process that forked this one");
  return {};
}

Result<> QueuePair::Modify(ib_uverbs_modify_qp request) {
  if (auto owned = CheckOwned(); !owned) return owned;
  if (program_) {
    program_->FetchReceives();
    program_->FetchSends();
  }
  if (checks_) checks_->ReleaseAll();
  // Hardware would have dealt by now with what has arrived. Left in the socket, an ACK would be
  // flushed, and a NAK would meet the QP's next connection.
  if (transport_) owner_.process.GetShards().CatchUp();
  Pull();
  request.attr_mask = HeededAttributes(request.attr_mask, parts_.type);
  auto next = CheckModification(request, parts_.type, State(), Port(), owner_.device);
  if (!next) return Pass(next);
  transport::Attributes& attributes = endpoint_.attributes;
  if (State() == QpState::kSqd && attributes.draining && *next != QpState::kReset &&
      *next != QpState::kError) {
    return Refuse(EINVAL, "the send queue is still draining; wait for IBV_EVENT_SQ_DRAINED");
  }

  if ((request.attr_mask & kabi::kQpMaxDestRdAtomic) != 0) {
    if (auto taken = TakeResponderResources(request.max_dest_rd_atomic); !taken) return taken;
  }

  Apply(request);
  NoteModification(request, owner_.device.Used());
  const QpState before = std::exchange(attributes.state, *next);
  moved_to_error_ = *next == QpState::kError;
  if (*next == QpState::kReset) {
    Disconnect();
    responder_resources_.reset();
    attributes = {};
    vector_ = {};
    endpoint_.send_queue.Clear();
    endpoint_.receive_queue.Clear();
    if (program_) program_->Reset();
  } else if (*next == QpState::kRtr) {
    Connect(wire::Psn(request.rq_psn));
    if (replica_) {
      ++replica_->connections;
      *endpoint_.progress = wire::Psn(request.rq_psn).Value();
    }
  } else if (*next == QpState::kRts && before == QpState::kRtr) {
    transport_->StartSending(wire::Psn(request.sq_psn));
  } else if (*next == QpState::kSqd && before == QpState::kRts) {
    attributes.draining = true;
    attributes.notify_drained =
        (request.attr_mask & kabi::kQpSqdNotify) != 0 && request.en_sqd_async_notify != 0;
  }
  if (program_ && before == QpState::kSqd) engine_->Rewatch();
  if (checks_) checks_->OnModified(request, PeerId());
  Push();
  listing_.Update(Record());
  Run();
  return {};
}

run::QpId QueuePair::PeerId() const {
  const transport::Attributes& attributes = endpoint_.attributes;
  const auto space =
      owner_.device.Run().SpaceAt(owner_.device.Host(), attributes.route.destination);
  return space ? run::IdOf(*space, attributes.peer_qpn) : run::QpId{};
}

Result<> QueuePair::TakeResponderResources(uint8_t count) {
  process::Quota& quota = owner_.device.responder_resources;
  responder_resources_.reset();
  auto share = quota.Take(count);
  if (!share) {
    responder_resources_ = quota.Take(endpoint_.attributes.max_dest_rd_atomic).value_or(nullptr);
    return Refuse(EINVAL, "max_dest_rd_atomic {} and those of other QPs exceed max_res_rd_atom {}",
                  count, owner_.device.GetProfile().max_res_rd_atom);
  }
  responder_resources_ = std::move(*share);
  return {};
}

// Where a value is wider than its field, the upper bits fall away, as on hardware.
void QueuePair::Apply(const ib_uverbs_modify_qp& request) {
  transport::Attributes& attributes = endpoint_.attributes;
  const auto has = [&](uint32_t attribute) { return (request.attr_mask & attribute) != 0; };
  if (has(kabi::kQpAccessFlags)) attributes.access = request.qp_access_flags;
  if (has(kabi::kQpQkey)) attributes.qkey = request.qkey;
  if (has(kabi::kQpDestQpn)) attributes.peer_qpn = wire::Qpn{request.dest_qp_num & wire::kMask24};
  if (has(kabi::kQpPathMtu)) attributes.path_mtu = request.path_mtu;
  if (has(kabi::kQpTimeout)) attributes.timeout = request.timeout;
  if (has(kabi::kQpRetryCount)) attributes.retry_count = request.retry_cnt & 7;
  if (has(kabi::kQpRnrRetry)) attributes.rnr_retry = request.rnr_retry & 7;
  if (has(kabi::kQpMinRnrTimer)) attributes.min_rnr_timer = request.min_rnr_timer & 31;
  if (has(kabi::kQpMaxRdAtomic)) attributes.max_rd_atomic = request.max_rd_atomic;
  if (has(kabi::kQpMaxDestRdAtomic)) attributes.max_dest_rd_atomic = request.max_dest_rd_atomic;
  if (has(kabi::kQpPort)) network_.port = &owner_.device.Port(request.port_num);
  if (has(kabi::kQpPkeyIndex)) network_.pkey_index = request.pkey_index;
  if (has(kabi::kQpAv)) {
    const Path path = PathOf(vector_ = request.dest, owner_.device).value_or(Path{});
    attributes.route = path.route;
    network_.peer_lid = path.lid;
  }
}

void QueuePair::Connect(wire::Psn receive_psn) {
  if (!endpoint_.IsReliable()) {
    transport_ = std::make_shared<transport::Unreliable>(endpoint_, receive_psn);
    return;
  }
  endpoint_.attributes.peer_on_fabric =
      owner_.device.Run().Reaches(owner_.device.Host(), endpoint_.attributes.route.destination);
  peer_ =
      engine_->Port().PeerAt(endpoint_.attributes.route.destination, endpoint_.attributes.peer_qpn);
  transport_ = std::make_shared<transport::Connection>(endpoint_, *peer_, receive_psn);
}

void QueuePair::Disconnect() {
  endpoint_.reorderer.Land();
  transport_.reset();
  LeaveCqs();
  if (const auto peer = std::move(peer_)) peer->Serve(engine_->Now());
}

void QueuePair::LeaveCqs() {
  for (const auto& [cq, chain] : {std::pair(parts_.relations.send_cq.get(), &send_chain_),
                                  std::pair(parts_.relations.receive_cq.get(), &receive_chain_)}) {
    if (cq == nullptr) continue;
    cq->Forget(*chain);
    // An event that waits for this QP's timer.
    if (engine_ != nullptr) cq->OnTimer(kNever);
  }
  send_slots_.FreeAll();
  receive_slots_.FreeAll();
}

ib_uverbs_query_qp_resp QueuePair::Query() const {
  const transport::Attributes& attributes = endpoint_.attributes;
  return {
      .dest = vector_,
      .max_send_wr = Announced().max_send_wr,
      .max_recv_wr = Announced().max_recv_wr,
      .max_send_sge = Announced().max_send_sge,
      .max_recv_sge = Announced().max_recv_sge,
      .max_inline_data = Announced().max_inline_data,
      .qkey = attributes.qkey,
      .rq_psn = transport_ ? transport_->ReceivePsn().Value() : 0,
      .sq_psn = transport_ ? transport_->SendPsn().Value() : 0,
      .dest_qp_num = Value(attributes.peer_qpn),
      .qp_access_flags = attributes.access,
      .pkey_index = network_.pkey_index,
      .qp_state = static_cast<uint8_t>(State()),
      .cur_qp_state = static_cast<uint8_t>(State()),
      .path_mtu = attributes.path_mtu,
      .sq_draining = static_cast<uint8_t>(State() == QpState::kSqd && attributes.draining),
      .max_rd_atomic = attributes.max_rd_atomic,
      .max_dest_rd_atomic = attributes.max_dest_rd_atomic,
      .min_rnr_timer = attributes.min_rnr_timer,
      .port_num = Port().number,
      .timeout = attributes.timeout,
      .retry_cnt = attributes.retry_count,
      .rnr_retry = attributes.rnr_retry,
      .sq_sig_all = static_cast<uint8_t>(parts_.signal_all),
  };
}

registry::QpRecord QueuePair::Record() const {
  const Relations& relations = parts_.relations;
  const auto id = [](const auto& object) { return object ? object->listing.Id() : 0; };
  const ib_uverbs_query_qp_resp now = Query();
  return {.pd = relations.domain ? relations.domain->Id() : 0,
          .send_cq = id(relations.send_cq),
          .receive_cq = id(relations.receive_cq),
          .srq = id(relations.srq),
          .number = Value(Number()),
          .remote_number = now.dest_qp_num,
          .receive_psn = now.rq_psn,
          .send_psn = now.sq_psn,
          .type = static_cast<uint8_t>(parts_.type),
          .state = now.qp_state,
          .port = State() == QpState::kReset ? uint8_t{0} : now.port_num};
}

// Lets the transport act on a change to the queues or the state.
void QueuePair::Run() {
  if (parts_.type == QpType::kUd)
    endpoint_.attributes.path_mtu = Port().ActiveMtu(owner_.device.GetProfile());
  if (transport_) {
    transport_->OnDoorbell(engine_->Now());
  } else if (endpoint_.Failed()) {
    endpoint_.FlushWithError();
  }
  engine_->EndVerb();
}

Result<> QueuePair::CheckGroup(const wire::Address& group) const {
  if (auto able = owner_.device.Use(Capability::kMulticast); !able) return able;
  if (parts_.type != QpType::kUd)
    return Refuse(EINVAL, "multicast is for UD QPs, not {}", Name(parts_.type));
  if (!group.IsMulticast()) return Refuse(EINVAL, "{} is no multicast address", group.Text());
  return CheckOwned();
}

Result<> QueuePair::AttachGroup(const wire::Address& group, uint16_t lid) {
  if (auto allowed = CheckGroup(group); !allowed) return allowed;
  if (Port().infiniband && !run::infiniband::IsMulticast(lid))
    return Refuse(EINVAL, "{:#x} is no multicast LID", lid);
  if (std::ranges::count(network_.multicast_gids, group) != 0) return {};
  // What has arrived by now was not for this QP.
  engine_->CatchUp();
  const link::Group carrier = network_.GroupOf(group);
  const Profile& profile = owner_.device.GetProfile();
  auto& sizes = owner_.device.qps_in_group;
  const bool is_new = !sizes.contains(carrier);
  if ((is_new ? 0 : sizes[carrier]) >= profile.max_mcast_qp_attach) {
    return Refuse(ENOMEM, "the group has reached max_mcast_qp_attach {}",
                  profile.max_mcast_qp_attach);
  }
  if (is_new && sizes.size() >= profile.max_mcast_grp)
    return Refuse(ENOMEM, "the process has reached max_mcast_grp {}", profile.max_mcast_grp);
  if (auto attached = engine_->Groups().Attach(carrier, Id()); !attached) return attached;
  groups_.push_back(carrier);
  network_.multicast_gids.push_back(group);
  owner_.device.Used().Reach(&Profile::max_mcast_qp_attach, ++sizes[carrier]);
  owner_.device.Used().Reach(&Profile::max_mcast_grp, sizes.size());
  engine_->Rewatch();
  return {};
}

Result<> QueuePair::DetachGroup(const wire::Address& group) {
  if (auto allowed = CheckGroup(group); !allowed) return allowed;
  std::vector<wire::Address>& gids = network_.multicast_gids;
  const auto gid = std::ranges::find(gids, group);
  if (gid == gids.end()) return Refuse(EINVAL, "the QP is not attached to {}", group.Text());
  engine_->CatchUp();
  const auto carrier = groups_.begin() + (gid - gids.begin());
  Leave(*carrier);
  groups_.erase(carrier);
  gids.erase(gid);
  return {};
}

void QueuePair::Leave(const link::Group& group) {
  if (engine_ != nullptr) engine_->Groups().Detach(group, Id());
  auto& sizes = owner_.device.qps_in_group;
  if (--sizes.at(group) == 0) sizes.erase(group);
}

Result<> QueuePair::CheckDetached() const {
  if (groups_.empty() || engine_ == nullptr) return {};
  return Refuse(EBUSY, "the QP is still attached to {}; detach it first",
                network_.multicast_gids.front().Text());
}

}  // namespace urxe::verbs
