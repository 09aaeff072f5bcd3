#include "emulator/cm/manager.h"

namespace urxe::cm {

using wire::CommId;

Connection::State Manager::StateOf(CommId id) const {
  const auto entry = connections_.find(id);
  return entry == connections_.end() ? Connection::State::kOver : entry->second.Current();
}

void Manager::Connect(CommId id, const wire::Route& route, const wire::CmMessage& request,
                      Time now) {
  Settle(connections_.try_emplace(id, host_, id, route, request, now).first);
}

void Manager::Admit(CommId id, const wire::Route& route, const wire::CmMessage& request) {
  connections_.try_emplace(id, host_, id, route, request);
  by_requester_[wire::Requester::Of(route.destination, request)] = id;
}

bool Manager::OnMessage(const wire::Route& route, const wire::CmMessage& message, Time now) {
  CommId id = message.remote_id;
  if (id == CommId{}) {
    const auto known = by_requester_.find(wire::Requester::Of(route.destination, message));
    if (known == by_requester_.end()) return false;
    id = known->second;
  }
  return With(id, [&](Connection& connection) {
    // Until the REP, the peer's id is unknown.
    const CommId expected = connection.RemoteId();
    const bool from_peer = expected == CommId{} || expected == message.local_id;
    if (!from_peer || connection.Route().destination != route.destination) return false;
    connection.OnMessage(message, now);
    return true;
  });
}

void Manager::OnTimer(Time now) {
  while (Deadline() <= now) {
    With(timers_.begin()->second, [&](Connection& connection) {
      connection.OnTimer(now);
      return true;
    });
  }
}

void Manager::Settle(Connections::iterator entry) {
  const auto& [id, connection] = *entry;
  if (connection.Current() != Connection::State::kOver) {
    if (connection.Deadline() != kNever) timers_.emplace(connection.Deadline(), id);
    return;
  }
  const auto known = by_requester_.find(
      {connection.Route().destination, connection.RemoteId(), connection.Transaction()});
  if (known != by_requester_.end() && known->second == id) by_requester_.erase(known);
  connections_.erase(entry);
}

}  // namespace urxe::cm
