// The rules about events.
#pragma once

#include <deque>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "emulator/check/reporting.h"
#include "emulator/os/mapping.h"

namespace urxe::check {

// A CQ, an SRQ or a QP that is being destroyed.
struct EventCount {
  uintptr_t acknowledged;  // The address of the program's count.
  uint32_t taken;
  std::string_view object;
  StackId last_taken;
  StackId created;
};

// The provider is about to wait until the two counts are equal. If they never will be, this reports
// it, and returns the count that spares the program the hang. Call it with no lock held.
uint32_t CheckAcknowledged(const EventCount& events);

// The calling thread is about to wait on a completion channel none of whose CQs is armed.
void OnUnarmedWait(StackId last_taken);

// The connection manager has waited where Linux would not.
void OnLateListener(StackId listened, uint16_t port);
void OnChannelClosedInUse(StackId last_taken);

// The events of rdma_cm that the program has taken. It is lent a copy of each on a page of its own,
// which is closed once the event has been acknowledged. A process has one, which needs no other
// lock.
class CmEvents {
 public:
  CmEvents();

  // Returns the copy or, if there is no page for one, the event. `id` is the one that it holds up.
  void* OnTaken(void* event, size_t size, const void* id);
  // Returns the event to acknowledge in its place, or null.
  void* OnAcknowledging(void* lent);
  // The id is about to be destroyed, which waits for its events, except for `own`. Returns one that
  // the program will never acknowledge, so that the caller does, or null.
  void* TakeUnacknowledged(const void* id, const void* own);
  void AfterForkInChild() { std::construct_at(&mutex_); }

 private:
  struct Event {
    void* real;  // Null once it has been acknowledged, by us or by the program.
    const void* id;
    StackId taken;
    StackId acknowledged = StackId::kUnknown;
    bool closed = false;
  };

  static bool OnFault(uintptr_t address);
  bool IsPage(const void* lent) const;
  void Forget(Event& event, const void* lent);

  std::mutex mutex_;
  Mapping pages_;
  std::deque<void*> free_pages_;                               // The longest closed comes first.
  std::unordered_map<const void*, Event> events_;              // By what the program has.
  std::unordered_multimap<const void*, const void*> pending_;  // What it has, by id.
};

}  // namespace urxe::check
