#include "emulator/check/events.h"

#include <cstring>
#include <thread>

#include <fmt/format.h>
#include <valgrind/valgrind.h>

#include "emulator/memory/fault_guard.h"
#include "emulator/memory/user_struct.h"
#include "emulator/os/pages.h"
#include "emulator/os/thread.h"

namespace urxe::check {
namespace {

constexpr size_t kEventPages = 512;

CmEvents* the_cm_events;

// Whether `done` comes true. Only another thread can bring that about, and one that holds an event
// for this long is not going to.
template <typename Done>
bool AwaitOtherThreads(Done done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  while (!done()) {
    if (ProgramHasOneThread() || std::chrono::steady_clock::now() > deadline) return done();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

void Protect(const void* page, int access) { syscall(SYS_mprotect, page, PageSize(), access); }

}  // namespace

uint32_t CheckAcknowledged(const EventCount& events) {
  uint32_t acknowledged = 0;
  if (AwaitOtherThreads([&] {
        acknowledged = memory::LoadStruct<uint32_t>(events.acknowledged).value_or(events.taken);
        return acknowledged == events.taken;
      }))
    return events.taken;
  Report(Kind::kUnacknowledgedEvent,
         {{Role::kCalled, Here()},
          {Role::kTaken, events.last_taken},
          {Role::kCreated, events.created}},
         fmt::format("destroying the {} would wait for ever: of its events, {} were taken and {} "
                     "acknowledged",
                     events.object, events.taken, acknowledged));
  return acknowledged;
}

void OnUnarmedWait(StackId last_taken) {
  if (!ProgramHasOneThread()) return;
  Report(Kind::kUnarmedWait, {{Role::kCalled, Here()}, {Role::kTaken, last_taken}},
         "ibv_get_cq_event will wait for ever: no CQ of its channel is armed");
}

void OnLateListener(StackId listened, uint16_t port) {
  Report(Kind::kLateListener, {{Role::kListened, listened}},
         fmt::format("a request for port {} came before rdma_listen", port));
}

void OnChannelClosedInUse(StackId last_taken) {
  Report(Kind::kChannelClosedInUse, {{Role::kCalled, Here()}, {Role::kTaken, last_taken}},
         "another thread called rdma_get_cm_event while its channel was being destroyed");
}

CmEvents::CmEvents() {
  // valgrind cannot go on after a fault, and sees a use after free by itself.
  if (RUNNING_ON_VALGRIND != 0) return;
  if (auto pages = Mapping::Private(kEventPages * PageSize())) pages_ = std::move(*pages);
  for (size_t offset = 0; offset < pages_.Bytes().size(); offset += PageSize())
    free_pages_.push_back(&pages_.Bytes()[offset]);
  the_cm_events = this;
  memory::ClaimFaultsWith(SIGSEGV, OnFault);
}

bool CmEvents::IsPage(const void* lent) const {
  return reinterpret_cast<uintptr_t>(lent) - reinterpret_cast<uintptr_t>(pages_.Bytes().data()) <
         pages_.Bytes().size();
}

void* CmEvents::OnTaken(void* event, size_t size, const void* id) {
  const StackId here = Here();
  const std::lock_guard lock(mutex_);
  void* lent = event;
  if (!free_pages_.empty()) {
    lent = free_pages_.front();
    free_pages_.pop_front();
    Protect(lent, PROT_READ | PROT_WRITE);
    std::memcpy(lent, event, size);
  }
  events_[lent] = {event, id, here};
  pending_.emplace(id, lent);
  return lent;
}

void CmEvents::Forget(Event& event, const void* lent) {
  for (auto [entry, end] = pending_.equal_range(event.id); entry != end; ++entry) {
    if (entry->second != lent) continue;
    pending_.erase(entry);
    break;
  }
  event.real = nullptr;
}

void* CmEvents::OnAcknowledging(void* lent) {
  const StackId here = Here();
  const std::lock_guard lock(mutex_);
  const auto found = events_.find(lent);
  if (found == events_.end()) return lent;
  Event& event = found->second;
  if (event.closed) {
    Report(Kind::kEventUsedAfterAck,
           {{Role::kCalled, here},
            {Role::kAcknowledged, event.acknowledged},
            {Role::kTaken, event.taken}},
           "an event of rdma_cm was acknowledged twice");
    return nullptr;
  }
  void* real = event.real;
  Forget(event, lent);
  if (!IsPage(lent)) {
    events_.erase(found);
    return real;
  }
  event.acknowledged = here;
  event.closed = true;
  Protect(lent, PROT_NONE);
  free_pages_.push_back(lent);
  return real;
}

bool CmEvents::OnFault(uintptr_t address) {
  const auto* page = reinterpret_cast<const void*>(address & -PageSize());
  if (!the_cm_events->IsPage(page)) return false;
  const StackId here = Here();
  const std::lock_guard lock(the_cm_events->mutex_);
  const Event& event = the_cm_events->events_[page];
  Report(Kind::kEventUsedAfterAck,
         {{Role::kTouched, here},
          {Role::kAcknowledged, event.acknowledged},
          {Role::kTaken, event.taken}},
         "an event of rdma_cm was used after it had been acknowledged");
  Protect(page, PROT_READ | PROT_WRITE);
  return true;
}

void* CmEvents::TakeUnacknowledged(const void* id, const void* own) {
  const auto first_pending = [&]() -> const void* {
    for (auto [entry, end] = pending_.equal_range(id); entry != end; ++entry) {
      if (entry->second != own) return entry->second;
    }
    return nullptr;
  };
  if (AwaitOtherThreads([&] {
        const std::lock_guard lock(mutex_);
        return first_pending() == nullptr;
      }))
    return nullptr;
  const StackId here = Here();
  const std::lock_guard lock(mutex_);
  const void* lent = first_pending();
  if (lent == nullptr) return nullptr;
  Event& event = events_.at(lent);
  Report(Kind::kUnacknowledgedEvent, {{Role::kCalled, here}, {Role::kTaken, event.taken}},
         "destroying the rdma_cm id would wait for ever: one of its events is not acknowledged");
  void* real = event.real;
  Forget(event, lent);
  return real;
}

}  // namespace urxe::check
