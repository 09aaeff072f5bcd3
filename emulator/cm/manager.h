#pragma once

#include <map>
#include <memory>
#include <set>
#include <utility>

#include "emulator/cm/connection.h"
#include "emulator/cm/lookup.h"

namespace urxe::cm {

// A process's exchanges: finds the one that a message is for, and keeps their timers. It has no
// lock of its own.
class Manager {
 public:
  explicit Manager(Host& host) : host_(host) {}

  bool Knows(wire::CommId id) const { return exchanges_.contains(id); }
  // kOver for an id that is no connection's.
  Connection::State StateOf(wire::CommId id) const;
  Time Deadline() const { return timers_.empty() ? kNever : timers_.begin()->first; }

  // These take an id that is not in use, and a request of either kind. The route leads to the peer.
  void Connect(wire::CommId id, const wire::Route& route, const wire::CmMessage& request, Time now);
  void Admit(wire::CommId id, const wire::Route& route, const wire::CmMessage& request);

  // Makes one of the program's calls. False if that fails, or the id is no exchange's of that kind.
  template <typename Kind, typename Call>
  bool With(wire::CommId id, Call call) {
    const auto entry = exchanges_.find(id);
    auto* exchange = entry == exchanges_.end() ? nullptr : dynamic_cast<Kind*>(entry->second.get());
    if (exchange == nullptr) return false;
    timers_.erase({exchange->Deadline(), id});
    const bool done = call(*exchange);
    Reschedule(entry);
    return done;
  }

  // False if the message is for no exchange of ours. The route leads back to its sender.
  bool OnMessage(const wire::Route& route, const wire::CmMessage& message, Time now);
  void OnTimer(Time now);
  // Ends an exchange with no message and no event.
  void Forget(wire::CommId id);

 private:
  using Exchanges = std::map<wire::CommId, std::unique_ptr<Exchange>>;

  void Reschedule(Exchanges::iterator entry);
  void Erase(Exchanges::iterator entry);

  Host& host_;
  Exchanges exchanges_;
  // For the messages that cannot name our id.
  std::map<wire::Requester, wire::CommId> by_requester_;
  std::set<std::pair<Time, wire::CommId>> timers_;
};

}  // namespace urxe::cm
