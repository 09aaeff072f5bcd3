#include "emulator/process/cm_agent.h"

#include <cerrno>
#include <utility>

#include "emulator/check/checker.h"
#include "emulator/cm/answers.h"
#include "emulator/link/udp_socket.h"

namespace urxe::process {

using transport::CmTraffic;
using transport::Counter;
using wire::CmMessage;
using wire::CommId;
using Kind = fabric::Request::Kind;

Result<std::shared_ptr<CmAgent>> CmAgent::Start(ProcessLock& lock, Engine& engine, Device& device) {
  auto remote_qps = lock.Released(
      [&] { return engine.Broker().AskForMemory<fabric::RemoteQps>(Kind::kRemoteQps); });
  if (!remote_qps) return Pass(remote_qps);
  auto disconnects = lock.Released([&] {
    return engine.Broker().AskForMemory<fabric::PendingDisconnects>(Kind::kPendingDisconnects);
  });
  if (!disconnects) return Pass(disconnects);
  return std::make_shared<CmAgent>(lock, engine, device, std::move(*disconnects),
                                   std::move(*remote_qps));
}

CmAgent::CmAgent(ProcessLock& lock, Engine& engine, Device& device, Mapping disconnects,
                 Mapping remote_qps)
    : lock_(lock),
      engine_(&engine),
      device_(device),
      disconnects_(std::move(disconnects)),
      remote_qps_(std::move(remote_qps)) {
  engine.AddManagement(*this);
}

// What is still unanswered stays in the pending disconnects, for the broker to repeat.
CmAgent::~CmAgent() {
  if (engine_ != nullptr) engine_->Remove(*this);
}

Result<> CmAgent::Bind(fabric::Binding& binding, Listener& listener) {
  fabric::Binding wanted = binding;
  while (wanted.id == 0 || (binding.id == 0 && listeners_.contains(wanted.id)))
    wanted.id = ++last_binding_;
  // A request may come before the answer does.
  if (const auto known = listeners_.find(wanted.id); known != listeners_.end())
    known->second.listened = check::Here();
  SyncBindings();
  auto port = lock_.Released([&] { return engine_->Broker().Ask({Kind::kBind, wanted}); });
  if (!port) return Pass(port);
  binding = wanted;
  binding.port = port->value;
  listeners_[binding.id] = {&listener, check::Here()};
  return {};
}

void CmAgent::Unbind(const fabric::Binding& binding) {
  listeners_.erase(binding.id);
  unsent_.push_back({Kind::kUnbind, binding});
}

void CmAgent::SyncBindings() {
  for (const fabric::Request& request : std::exchange(unsent_, {}))
    lock_.Released([&] { engine_->Broker().Ask(request); });
}

Result<CommId> CmAgent::NewId() {
  if (disconnect_slots_.size() == fabric::PendingDisconnects::kCapacity) {
    return urxe::Refuse(ENOMEM, "a process has at most {} connections",
                        fabric::PendingDisconnects::kCapacity);
  }
  const uint32_t range = engine_->FirstRange();
  while (true) {
    const CommId id{range << link::kCommIdBits | random_() % (1U << link::kCommIdBits)};
    if (!manager_.Knows(id) && !handlers_.contains(id)) return id;
  }
}

Result<CommId> CmAgent::Connect(EventHandler& handler, const wire::Route& route,
                                CmMessage request) {
  auto id = NewId();
  if (!id) return id;
  request.transaction = uint64_t{random_()} << 32 | random_();
  handlers_[*id] = &handler;
  manager_.Connect(*id, route, request, engine_->Now());
  EndCall();
  return id;
}

std::optional<CommId> CmAgent::Admit(EventHandler& handler, const wire::Route& route,
                                     const CmMessage& request) {
  const auto id = NewId();
  if (!id) {
    Defer(route, request);
    return std::nullopt;
  }
  if (request.IsOffer() && !ClaimRemoteQp(*id, request)) {
    Refuse(route, request, wire::RejectReason::kStaleConnection);
    return std::nullopt;
  }
  handlers_[*id] = &handler;
  manager_.Admit(*id, route, request);
  return *id;
}

void CmAgent::Refuse(const wire::Route& route, const CmMessage& request,
                     wire::RejectReason reason) {
  Send(route, cm::Rejection(request, reason));
}

void CmAgent::Defer(const wire::Route& route, const CmMessage& request) {
  if (request.kind == wire::CmKind::kSidrReq)
    return Refuse(route, request, wire::RejectReason::kConsumer);
  // No longer than a requester waits anyway, since Linux repeats nothing until then.
  Send(route, cm::MraFor(request, request.remote_response_timeout));
}

void CmAgent::Release(CommId id) {
  handlers_.erase(id);
  With<cm::Exchange>(id, [](cm::Exchange& exchange, Time now) {
    exchange.Release(now);
    return true;
  });
}

void CmAgent::Forget(CommId id) {
  handlers_.erase(id);
  manager_.Forget(id);
  ReleaseRemoteQp(id);
  SetLastMessage(id, {}, nullptr);
}

void CmAgent::WakeAt(TimerHandler& waiter, Time deadline) {
  waiters_[&waiter] = deadline;
  engine_->WakeAt(*this, deadline);
  engine_->EndVerb();
}

void CmAgent::EndCall() {
  SetTimer();
  // The program now waits on its channel, whatever it has polled lately.
  engine_->SuspendStandby(engine_->Now());
  engine_->EndVerb();
}

void CmAgent::SetTimer() { engine_->WakeAt(*this, manager_.Deadline()); }

void CmAgent::OnStale(CommId connection) {
  With<cm::Connection>(connection, [](cm::Connection& stale, Time now) {
    stale.OnStale(now);
    return true;
  });
}

void CmAgent::OnRoutedPacket(const link::Frame& frame) {
  const std::optional<CmMessage> message = wire::ParseCm(frame.packet);
  if (!message) return device_.Count(Use(frame.route.destination), Counter::kMalformedPackets);
  const uint32_t listener = frame.listener.value_or(0);
  if (const auto found = listeners_.find(listener); frame.late && found != listeners_.end())
    check::OnLateListener(found->second.listened, message->service_id & UINT16_MAX);
  Deliver(frame.route, *message, listener, engine_->Now());
}

void CmAgent::OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) {
  const std::optional<CmMessage> message = wire::ParseCm(packet);
  if (!message) return device_.Count(Use(route.destination), Counter::kMalformedPackets);
  // A request comes through the broker. Receive offload can bring one here, and its sender will
  // repeat it.
  if (!message->IsRequest()) Deliver(route, *message, 0, now);
}

void CmAgent::Deliver(const wire::Route& arrived_by, const CmMessage& message, uint32_t listener,
                      Time now) {
  device_.Count(Use(arrived_by.destination), Counter::kReceivedPackets);
  device_.Count(*port_, Counter::kReceivedBytes, wire::kCmPacketSize);
  Count(CmTraffic::kReceived, message.kind);
  const wire::Route route = arrived_by.Reversed();
  if (manager_.OnMessage(route, message, now)) return SetTimer();

  if (message.IsRequest()) {
    const auto found = listeners_.find(listener);
    if (found != listeners_.end()) return found->second.listener->OnRequest(route, message);
    return Refuse(route, message, wire::RejectReason::kInvalidServiceId);
  }
  // Receive offload can bring us what is another process's to answer.
  const bool ours = link::RangeOf(message.remote_id) == engine_->FirstRange();
  if (const auto answer = cm::AnswerToUnknown(message); answer && ours) Send(route, *answer);
}

void CmAgent::OnTimer(Time now) {
  manager_.OnTimer(now);
  for (const auto& [waiter, deadline] : std::exchange(waiters_, {})) {
    if (deadline <= now) {
      waiter->OnTimer(now);
    } else {
      waiters_[waiter] = deadline;
      engine_->WakeAt(*this, deadline);
    }
  }
  SetTimer();
}

void CmAgent::Send(const wire::Route& route, const CmMessage& message) {
  const net::Port::Sender sender{Use(route.source), wire::kManagementQpn};
  const wire::MutableBytes buffer = engine_->Port().Buffer(sender, route, wire::kManagementQpn);
  const size_t size = wire::EncodeCm(message, std::exchange(psn_, psn_ + 1), buffer);
  engine_->Port().Send(sender, {route, buffer.first(size)}, size);
  Count(CmTraffic::kSent, message.kind);
}

run::PortState& CmAgent::Use(const wire::Address& address) {
  if (run::PortState* port = device_.Host().PortAt(address)) port_ = port;
  return *port_;
}

void CmAgent::Count(cm::Repeat repeat, wire::CmKind kind) {
  Count(repeat == cm::Repeat::kSent ? CmTraffic::kRetried : CmTraffic::kDuplicate, kind);
}

void CmAgent::Count(CmTraffic traffic, wire::CmKind kind) {
  device_.Count(*port_, transport::CmCounter(traffic, static_cast<uint16_t>(kind)));
}

void CmAgent::Report(CommId id, cm::Event event, const CmMessage* message) {
  handlers_.at(id)->OnEvent(event, message);
}

bool CmAgent::ClaimRemoteQp(CommId id, const CmMessage& offer) {
  auto& remote_qps = remote_qps_.As<fabric::RemoteQps>();
  if (const CommId stale = remote_qps.Find(offer); stale != CommId{}) {
    device_.Explain({},
                    fmt::format("a {} was rejected as stale: it names QP {:#x}, to which this "
                                "host still has a connection",
                                offer.IsRequest() ? "request" : "reply", Value(offer.SenderQpn())));
    engine_->Broker().Notify(Kind::kStale, static_cast<uint32_t>(stale));
    return false;
  }
  if (auto* slot = remote_qps.Insert(offer, id)) remote_qp_slots_[id] = slot;
  return true;
}

void CmAgent::ReleaseRemoteQp(CommId id) {
  if (const auto slot = remote_qp_slots_.extract(id)) *slot.mapped() = 0;
}

void CmAgent::SetLastMessage(CommId id, const wire::Route& route, const CmMessage* last_message) {
  auto& disconnects = disconnects_.As<fabric::PendingDisconnects>();
  auto slot = disconnect_slots_.find(id);
  if (last_message == nullptr) {
    if (slot == disconnect_slots_.end()) return;
    // The last message may only be queued, and must not die with the process.
    engine_->Port().Transmit();
    disconnects.entries[slot->second].Clear();
    free_disconnect_slots_.push_back(slot->second);
    disconnect_slots_.erase(slot);
    return;
  }
  if (slot == disconnect_slots_.end()) {
    if (free_disconnect_slots_.empty()) free_disconnect_slots_.push_back(disconnects.ever_used++);
    slot = disconnect_slots_.emplace(id, free_disconnect_slots_.back()).first;
    free_disconnect_slots_.pop_back();
  }
  disconnects.entries[slot->second].Set(route, *last_message);
}

}  // namespace urxe::process
