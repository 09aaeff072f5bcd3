#include "emulator/cm/manager.h"

namespace urxe::cm {
namespace {

using wire::CommId;

// The active side is told the time too.
template <typename... Now>
std::unique_ptr<Exchange> Begin(Host& host, CommId id, const wire::Route& route,
                                const wire::CmMessage& request, Now... now) {
  if (request.kind == wire::CmKind::kSidrReq)
    return std::make_unique<Lookup>(host, id, route, request, now...);
  return std::make_unique<Connection>(host, id, route, request, now...);
}

}  // namespace

Connection::State Manager::StateOf(CommId id) const {
  const auto entry = exchanges_.find(id);
  const auto* connection =
      entry == exchanges_.end() ? nullptr : dynamic_cast<const Connection*>(entry->second.get());
  return connection == nullptr ? Connection::State::kOver : connection->Current();
}

void Manager::Connect(CommId id, const wire::Route& route, const wire::CmMessage& request,
                      Time now) {
  Reschedule(exchanges_.emplace(id, Begin(host_, id, route, request, now)).first);
}

void Manager::Admit(CommId id, const wire::Route& route, const wire::CmMessage& request) {
  exchanges_.emplace(id, Begin(host_, id, route, request));
  by_requester_[wire::Requester::Of(route.destination, request)] = id;
}

bool Manager::OnMessage(const wire::Route& route, const wire::CmMessage& message, Time now) {
  CommId id = message.remote_id;
  if (id == CommId{}) {
    const auto known = by_requester_.find(wire::Requester::Of(route.destination, message));
    if (known == by_requester_.end()) return false;
    id = known->second;
  }
  return With<Exchange>(id, [&](Exchange& exchange) {
    // Until the REP, the peer's id is unknown.
    const CommId expected = exchange.RemoteId();
    const bool from_peer = expected == CommId{} || expected == message.local_id;
    if (!from_peer || exchange.Route().destination != route.destination) return false;
    exchange.Receive(message, now);
    return true;
  });
}

void Manager::OnTimer(Time now) {
  while (Deadline() <= now) {
    With<Exchange>(timers_.begin()->second, [&](Exchange& exchange) {
      exchange.OnTimer(now);
      return true;
    });
  }
}

void Manager::Forget(CommId id) {
  const auto entry = exchanges_.find(id);
  if (entry == exchanges_.end()) return;
  timers_.erase({entry->second->Deadline(), id});
  Erase(entry);
}

void Manager::Reschedule(Exchanges::iterator entry) {
  const auto& [id, exchange] = *entry;
  if (exchange->Over()) return Erase(entry);
  if (exchange->Deadline() != kNever) timers_.emplace(exchange->Deadline(), id);
}

void Manager::Erase(Exchanges::iterator entry) {
  const auto& [id, exchange] = *entry;
  const auto known = by_requester_.find(
      {exchange->Route().destination, exchange->RemoteId(), exchange->Transaction()});
  if (known != by_requester_.end() && known->second == id) by_requester_.erase(known);
  exchanges_.erase(entry);
}

}  // namespace urxe::cm
