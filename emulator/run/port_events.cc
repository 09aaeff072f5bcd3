#include "emulator/run/port_events.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include <linux/futex.h>

namespace urxe::run {
namespace {

// Spares most other processes the wake-up.
uint32_t SleepersOfThisProcess() { return 1U << getpid() % 32; }

}  // namespace

void PortEvents::Announce(PortEvent event) {
  latest_[count_ % latest_.size()] = event;
  ++count_;
  WakeAll();
}

std::optional<PortEvent> PortEvents::Next(uint32_t& taken) const {
  const uint32_t count = count_;
  if (taken == count) return std::nullopt;
  if (count - taken > latest_.size()) taken = count - latest_.size();
  return latest_[taken++ % latest_.size()].load();
}

// std::atomic's wait does not reach across processes.
void PortEvents::Sleep(uint32_t epoch) {
  syscall(SYS_futex, &epoch_, FUTEX_WAIT_BITSET, epoch, nullptr, nullptr, SleepersOfThisProcess());
}

void PortEvents::WakeThisProcess() { Wake(SleepersOfThisProcess()); }

void PortEvents::WakeAll() { Wake(FUTEX_BITSET_MATCH_ANY); }

void PortEvents::Wake(uint32_t sleepers) {
  ++epoch_;
  syscall(SYS_futex, &epoch_, FUTEX_WAKE_BITSET, INT_MAX, nullptr, nullptr, sleepers);
}

}  // namespace urxe::run
