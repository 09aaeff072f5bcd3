// The verbs of a QP. Its transport's host is in queue_pair_host.cc.
#include "emulator/device/queue_pair.h"

#include <cerrno>
#include <utility>

#include "emulator/profile/names.h"

namespace urxe::device {

using kabi::QpState;

QueuePair::QueuePair(Owner owner, Parts parts)
    : owner_(std::move(owner)),
      parts_(std::move(parts)),
      events_{parts_.user_handle},
      endpoint_{.host = *this,
                .profile = owner_.device.Abilities(),
                .keys = owner_.device.keys,
                .domain = parts_.domain->Identity(),
                .send_queue{parts_.send_memory.Ring(), Capacities().max_send_sge,
                            Capacities().max_inline_data},
                .receive_queue{parts_.receive_memory.Ring(), Capacities().max_recv_sge},
                .signal_all = parts_.signal_all} {}

QueuePair::~QueuePair() {
  owner_.async_events->Forget(events_);
  if (engine_ == nullptr) return;
  Disconnect();
  engine_->Remove(qpn_);
  engine_->Flush();
}

Result<> QueuePair::Attach(Engine& engine) {
  auto qpn = engine.Add(*this);
  if (!qpn) return Pass(qpn);
  engine_ = &engine;
  qpn_ = *qpn;
  return {};
}

Result<> QueuePair::CheckOwned() const {
  if (engine_ == nullptr)
    return Refuse(EINVAL, "the QP stayed with the process that forked this one");
  return {};
}

Result<> QueuePair::Modify(const ib_uverbs_modify_qp& request) {
  if (auto owned = CheckOwned(); !owned) return owned;
  // Hardware would have completed whatever has been acknowledged by now, and not flush it.
  if (State() == QpState::kRts) engine_->CatchUp();
  auto next = CheckModification(request, State(), owner_.device);
  if (!next) return Pass(next);

  Apply(request);
  transport::Attributes& attributes = endpoint_.attributes;
  const QpState before = std::exchange(attributes.state, *next);
  if (*next == QpState::kReset) {
    Disconnect();
    attributes = {};
    path_ = {};
    endpoint_.send_queue.Clear();
    endpoint_.receive_queue.Clear();
  } else if (*next == QpState::kRtr) {
    peer_ = engine_->Fabric().PeerAt(attributes.route.destination, attributes.peer_qpn);
    connection_ =
        std::make_shared<transport::Connection>(endpoint_, *peer_, wire::Psn(request.rq_psn));
  } else if (*next == QpState::kRts && before == QpState::kRtr) {
    connection_->StartSending(wire::Psn(request.sq_psn));
  }
  Run();
  return {};
}

// Where a value is wider than its field, the upper bits fall away, as on hardware.
void QueuePair::Apply(const ib_uverbs_modify_qp& request) {
  transport::Attributes& attributes = endpoint_.attributes;
  const auto has = [&](uint32_t attribute) { return (request.attr_mask & attribute) != 0; };
  if (has(kabi::kQpAccessFlags)) attributes.access = request.qp_access_flags;
  if (has(kabi::kQpDestQpn)) attributes.peer_qpn = wire::Qpn{request.dest_qp_num & wire::kMask24};
  if (has(kabi::kQpPathMtu)) attributes.path_mtu = request.path_mtu;
  if (has(kabi::kQpTimeout)) attributes.timeout = request.timeout;
  if (has(kabi::kQpRetryCount)) attributes.retry_count = request.retry_cnt & 7;
  if (has(kabi::kQpRnrRetry)) attributes.rnr_retry = request.rnr_retry & 7;
  if (has(kabi::kQpMinRnrTimer)) attributes.min_rnr_timer = request.min_rnr_timer & 31;
  if (has(kabi::kQpMaxRdAtomic)) attributes.max_rd_atomic = request.max_rd_atomic;
  if (has(kabi::kQpMaxDestRdAtomic)) attributes.max_dest_rd_atomic = request.max_dest_rd_atomic;
  if (has(kabi::kQpAv)) {
    path_ = request.dest;
    attributes.route = {owner_.device.Port().gids[path_.sgid_index],
                        wire::Address::FromV6(path_.dgid), path_.traffic_class};
  }
}

void QueuePair::Disconnect() {
  connection_.reset();
  if (const auto peer = std::move(peer_)) peer->Serve(Now());
}

ib_uverbs_query_qp_resp QueuePair::Query() const {
  const transport::Attributes& attributes = endpoint_.attributes;
  return {
      .dest = path_,
      .max_send_wr = Capacities().max_send_wr,
      .max_recv_wr = Capacities().max_recv_wr,
      .max_send_sge = Capacities().max_send_sge,
      .max_recv_sge = Capacities().max_recv_sge,
      .max_inline_data = Capacities().max_inline_data,
      .rq_psn = connection_ ? connection_->ReceivePsn().Value() : 0,
      .sq_psn = connection_ ? connection_->SendPsn().Value() : 0,
      .dest_qp_num = Value(attributes.peer_qpn),
      .qp_access_flags = attributes.access,
      .qp_state = static_cast<uint8_t>(State()),
      .cur_qp_state = static_cast<uint8_t>(State()),
      .path_mtu = attributes.path_mtu,
      .max_rd_atomic = attributes.max_rd_atomic,
      .max_dest_rd_atomic = attributes.max_dest_rd_atomic,
      .min_rnr_timer = attributes.min_rnr_timer,
      .port_num = PortState::kNumber,
      .timeout = attributes.timeout,
      .retry_cnt = attributes.retry_count,
      .rnr_retry = attributes.rnr_retry,
      .sq_sig_all = static_cast<uint8_t>(parts_.signal_all),
  };
}

// Lets the transport act on a change to the queues or the state.
void QueuePair::Run() {
  if (connection_) {
    connection_->OnDoorbell(Now());
  } else if (endpoint_.Failed()) {
    endpoint_.FlushQueues();
  }
  engine_->Flush();
}

Result<> QueuePair::CheckCanSend() const {
  if (State() < QpState::kRts)
    return Refuse(EINVAL, "the QP is in {}, not yet in RTS", Name(State()));
  return {};
}

Result<> QueuePair::CheckSendRoom(size_t requests) const {
  if (endpoint_.send_queue.Size() + requests > Capacities().max_send_wr) {
    return Refuse(ENOMEM, "the send queue is full: max_send_wr is {}", Capacities().max_send_wr);
  }
  return {};
}

Result<> QueuePair::RingDoorbell() {
  if (auto owned = CheckOwned(); !owned) return owned;
  if (auto ready = CheckCanSend(); !ready) {
    // The caller is told that they failed, so they must not be sent later.
    endpoint_.send_queue.Clear();
    return ready;
  }
  Run();
  return {};
}

kabi::Posted QueuePair::PostSend(std::span<const kabi::SendRequest> requests, kabi::PostApi api) {
  const ProcessLock::Held held(owner_.process.Lock());
  uint32_t pushed = 0;
  const Result<> all = PushSends(requests, api, pushed);
  if (pushed > 0) Run();
  if (all) return {0, pushed};
  owner_.device.Explain(qpn_, api == kabi::PostApi::kBuilder ? "ibv_wr_complete" : "ibv_post_send",
                        all.error());
  return {all.error().error, pushed};
}

Result<> QueuePair::PushSends(std::span<const kabi::SendRequest> requests, kabi::PostApi api,
                              uint32_t& pushed) {
  if (auto owned = CheckOwned(); !owned) return owned;
  if (auto ready = CheckCanSend(); !ready) return ready;
  if (api == kabi::PostApi::kBuilder) {
    for (const kabi::SendRequest& request : requests) {
      if (auto valid = CheckSend(request, api, Capacities()); !valid) return valid;
    }
    if (auto room = CheckSendRoom(requests.size()); !room) return room;
  }
  for (const kabi::SendRequest& request : requests) {
    if (api == kabi::PostApi::kPostSend) {
      if (auto valid = CheckSend(request, api, Capacities()); !valid) return valid;
      if (auto room = CheckSendRoom(1); !room) return room;
    }
    if (!endpoint_.send_queue.Push(request))
      return Refuse(EFAULT, "the inline data cannot be read");
    ++pushed;
  }
  return {};
}

kabi::Posted QueuePair::PostReceive(std::span<const kabi::ReceiveRequest> requests) {
  const ProcessLock::Held held(owner_.process.Lock());
  kabi::Posted posted{};
  for (const kabi::ReceiveRequest& request : requests) {
    if (auto pushed = PushReceive(request); !pushed) {
      owner_.device.Explain(qpn_, "ibv_post_recv", pushed.error());
      posted.error = pushed.error().error;
      break;
    }
    ++posted.count;
  }
  if (posted.count > 0 && endpoint_.Failed()) Run();
  return posted;
}

Result<> QueuePair::PushReceive(const kabi::ReceiveRequest& request) {
  if (auto owned = CheckOwned(); !owned) return owned;
  if (State() == QpState::kReset) return Refuse(EINVAL, "the QP is in RESET");
  if (request.num_sge > Capacities().max_recv_sge) {
    return Refuse(EINVAL, "num_sge {} exceeds max_recv_sge {}", request.num_sge,
                  Capacities().max_recv_sge);
  }
  if (request.num_sge != 0 && request.sges == nullptr) return Refuse(EINVAL, "sg_list is null");
  if (endpoint_.receive_queue.Size() >= Capacities().max_recv_wr) {
    return Refuse(ENOMEM, "the receive queue is full: max_recv_wr is {}", Capacities().max_recv_wr);
  }
  endpoint_.receive_queue.Push(request);
  return {};
}

}  // namespace urxe::device
