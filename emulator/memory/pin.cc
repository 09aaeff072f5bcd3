#include "emulator/memory/pin.h"

#include <array>
#include <new>
#include <vector>

#include "emulator/memory/page_lock.h"
#include "emulator/os/annotations.h"

namespace urxe::memory {
namespace {

constexpr int kNeighbourhoodBits = 26;

std::atomic<bool> unused_flag;
std::atomic<bool>* any_pin = &unused_flag;
std::atomic<uint32_t> newest_pin;
std::array<std::atomic<bool>, 4096> neighbourhoods;

void NoteNeighbourhoods(UserRange range) {
  const uintptr_t first = range.start >> kNeighbourhoodBits;
  const uintptr_t last = std::min(range.End() >> kNeighbourhoodBits, first + neighbourhoods.size());
  for (uintptr_t i = first; i <= last; ++i)
    neighbourhoods[i % neighbourhoods.size()].store(true, std::memory_order_relaxed);
}

}  // namespace

Pin::Pin(const DmaRange& range) {
  if (range.origin.size == 0) return;
  const PageLock lock;
  PinTable& table = lock.Table();
  PinId pin = PinId::kNone;
  while (pin == PinId::kNone || table.Has(pin)) pin = PinId{++newest_pin};
  const UserRange pages = range.origin.Pages();
  if (range.pin == PinId::kNone) {
    table.Add(pin, pages);
  } else {
    table.Share(pin, range.pin, pages);
  }
  range_ = {range.origin, pin};
  NoteNeighbourhoods(pages);
  any_pin->store(true, std::memory_order_relaxed);
}

Pin::~Pin() {
  if (range_.pin == PinId::kNone) return;
  const PageLock lock;
  try {
    for (const UserRange pages : lock.Table().Remove(range_.pin))
      UnmapPages(pages.start, pages.size);
  } catch (const std::bad_alloc&) {
    // Some pages stay set aside for good.
  }
  any_pin->store(!lock.Table().IsEmpty(), std::memory_order_relaxed);
}

void Pin::Signal(std::atomic<bool>& flag) {
  any_pin = &flag;
  IgnoreRacesOn(&flag, sizeof(flag));
}

PinId Pin::Newest() { return PinId{newest_pin.load(std::memory_order_relaxed)}; }

bool Pin::MayBeNear(uintptr_t address) {
  return neighbourhoods[(address >> kNeighbourhoodBits) % neighbourhoods.size()].load(
      std::memory_order_relaxed);
}

// A disk takes too long to hold the lock meanwhile, so it starts over if the pages have moved.
Persisted Pin::Persist() const {
  Persisted result = Persisted::kYes;
  std::vector<UserRange> synced;
  while (true) {
    std::vector<UserRange> places = PageLock().PlacesOf(range_);
    if (places == synced) return result;
    synced = std::move(places);
    result = Persisted::kYes;
    for (const UserRange place : synced) {
      if (result == Persisted::kYes) result = memory::Persist(place);
    }
    // The file's error is reported once, so a second try would hide it.
    if (result == Persisted::kIoError) return result;
  }
}

}  // namespace urxe::memory
