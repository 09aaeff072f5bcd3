#include "emulator/memory/page_lock.h"

#include <sched.h>

#include <algorithm>

#include <linux/membarrier.h>

#include "emulator/os/annotations.h"

namespace urxe::memory {
namespace {

long Membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

}  // namespace

constinit std::array<PageLock::Line, kMostShards> PageLock::bypassing;

PageLock::Pages::Pages()
    : can_bypass((std::max(0L, Membarrier(MEMBARRIER_CMD_QUERY)) &
                  MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0) {
  IgnoreRacesOn(&bypassing, sizeof(bypassing));
  IgnoreRacesOn(&closed, sizeof(closed));
}

// Never destroyed: the program may unmap until its very end.
PageLock::Pages& PageLock::OfProcess() {
  static Pages* const pages = new Pages;
  return *pages;
}

PageLock::PageLock() : pages_(OfProcess()) { pages_.mutex.lock(); }

PageLock::~PageLock() {
  closed.store(!pages_.can_bypass || pages_.table.HasDisplaced(), std::memory_order_release);
  pages_.mutex.unlock();
}

void PageLock::BeforeFork() { OfProcess().mutex.lock(); }

void PageLock::AfterFork() { OfProcess().mutex.unlock(); }

std::vector<UserRange> PageLock::PlacesOf(const DmaRange& range) const {
  if (range.pin == PinId::kNone) return {range.origin};
  while (true) {
    std::vector<UserRange> places = pages_.table.PlacesOf(range.pin, range.origin);
    if (std::ranges::all_of(places, [](UserRange place) { return place.start < kInTransit; }))
      return places;
    pages_.mutex.unlock();
    sched_yield();
    pages_.mutex.lock();
  }
}

void PageLock::CloseBypass() {
  ++pages_.moves;
  if (closed.exchange(true)) return;
  // Registering takes milliseconds, so it waits until it is needed.
  Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  for (const Line& line : bypassing) {
    while (line.flag.load(std::memory_order_acquire)) sched_yield();
  }
}

}  // namespace urxe::memory
