#ifndef URXE_EMULATOR_CM_MANAGER_H_
#define URXE_EMULATOR_CM_MANAGER_H_

#include <map>
#include <set>
#include <utility>

#include "emulator/cm/connection.h"

namespace urxe::cm {

// A process's connections: finds the one that a message is for, and keeps their timers.
class Manager {
 public:
  explicit Manager(Host& host) : host_(host) {}

  bool Knows(wire::CommId id) const { return connections_.contains(id); }
  // kOver for an id that is not known.
  Connection::State StateOf(wire::CommId id) const;
  Time Deadline() const { return timers_.empty() ? kNever : timers_.begin()->first; }

  // These take an id that is not in use. The route leads to the peer.
  void Connect(wire::CommId id, const wire::Route& route, const wire::CmMessage& request, Time now);
  void Admit(wire::CommId id, const wire::Route& route, const wire::CmMessage& request);

  // Makes one of the program's calls on a connection. False if that fails or the id is not known.
  template <typename Call>
  bool With(wire::CommId id, Call call) {
    const auto entry = connections_.find(id);
    if (entry == connections_.end()) return false;
    timers_.erase({entry->second.Deadline(), id});
    const bool done = call(entry->second);
    Settle(entry);
    return done;
  }

  // False if the message is for no connection of ours. The route leads back to its sender.
  bool OnMessage(const wire::Route& route, const wire::CmMessage& message, Time now);
  void OnTimer(Time now);

 private:
  using Connections = std::map<wire::CommId, Connection>;

  void Settle(Connections::iterator entry);

  Host& host_;
  Connections connections_;
  // For the messages that cannot name our id.
  std::map<wire::Requester, wire::CommId> by_requester_;
  std::set<std::pair<Time, wire::CommId>> timers_;
};

}  // namespace urxe::cm

#endif  // URXE_EMULATOR_CM_MANAGER_H_
