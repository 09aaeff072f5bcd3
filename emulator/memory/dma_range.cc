#include "emulator/memory/dma_range.h"

#include <algorithm>
#include <vector>

#include "emulator/memory/page_lock.h"
#include "emulator/os/own_proc.h"

namespace urxe::memory {
namespace {

enum class Direction { kLoad, kStore };

// Accesses a copy. The kernel lets a debugger past protections, but not write a shared mapping.
template <typename Access>
bool AccessAsDebugger(UserRange place, Direction direction, Access access) {
  const Fd& memory = OwnProc::Files().memory;
  std::vector<std::byte> copy(place.size);
  const auto transfer = [&](auto call, size_t offset, size_t size) {
    return call(*memory, &copy[offset], size, static_cast<off_t>(place.start + offset)) ==
           static_cast<ssize_t>(size);
  };
  const size_t body = place.size - std::min(place.size, sizeof(uint64_t));
  return transfer(pread, 0, place.size) && access(reinterpret_cast<uintptr_t>(copy.data())) &&
         (direction == Direction::kLoad ||
          (transfer(pwrite, 0, body) && transfer(pwrite, body, place.size - body)));
}

template <typename Access>
bool AccessThroughView(UserRange place, Access access) {
  const UserRange pages = place.Pages();
  const uintptr_t view = ViewPages(pages.start, pages.size);
  if (view == 0) return false;
  const bool done = syscall(SYS_mprotect, view, pages.size, PROT_READ | PROT_WRITE) == 0 &&
                    access(view + (place.start - pages.start));
  UnmapPages(view, pages.size);
  return done;
}

// Page by page, since each may be protected in a way of its own.
template <typename Access>
[[gnu::noinline]] bool AccessSlowly(const DmaRange& range, Direction direction, Access access) {
  const PageLock lock;
  size_t offset = 0;
  for (const UserRange place : lock.PlacesOf(range)) {
    for (uintptr_t page = place.Pages().start; page < place.End(); page += PageSize()) {
      const UserRange part = place & UserRange{page, PageSize()};
      const auto at = [&](uintptr_t address) { return access(address, offset, part.size); };
      if (!at(part.start) && !AccessAsDebugger(part, direction, at) && !AccessThroughView(part, at))
        return false;
      offset += part.size;
    }
  }
  return offset == range.origin.size;
}

// `access` is given an address, and the offset and size of the range's part that is there. If it
// fails, it may be called again.
template <typename Access>
bool Reach(const DmaRange& range, Direction direction, Access access) {
  const bool pinned = range.pin != PinId::kNone;
  {
    const PageLock::Bypass bypass;
    if ((bypass || !pinned) && access(range.origin.start, 0, range.origin.size)) return true;
  }
  return pinned && AccessSlowly(range, direction, access);
}

template <typename Change>
std::optional<uint64_t> ChangeWord(const DmaRange& word, Change change) {
  std::optional<uint64_t> original;
  const bool changed = Reach(word, Direction::kStore, [&](uintptr_t address, size_t, size_t) {
    return (original = change(address)).has_value();
  });
  return changed ? original : std::nullopt;
}

}  // namespace

bool DmaRange::Load(std::span<std::byte> to) const {
  return Reach(*this, Direction::kLoad, [to](uintptr_t address, size_t offset, size_t size) {
    return memory::Load(address, to.subspan(offset, size));
  });
}

bool DmaRange::Store(std::span<const std::byte> from) const {
  return Reach(*this, Direction::kStore, [from](uintptr_t address, size_t offset, size_t size) {
    return memory::Store(address, from.subspan(offset, size));
  });
}

std::optional<uint64_t> DmaRange::Digest(Hash hash) const {
  if (const PageLock::Bypass bypass; bypass) {
    if (const auto digest = memory::Digest(origin, hash)) return digest;
  }
  std::vector<std::byte> copy(origin.size);
  return Load(copy) ? std::optional(hash(copy.data(), copy.size())) : std::nullopt;
}

bool DmaRange::CanStore() const {
  return Reach(*this, Direction::kStore, [](uintptr_t address, size_t, size_t size) {
    return FaultIn({address, size}, /*writable=*/true);
  });
}

std::optional<uint64_t> DmaRange::CompareSwap(uint64_t compare, uint64_t swap) const {
  return ChangeWord(*this,
                    [=](uintptr_t word) { return memory::CompareSwap(word, compare, swap); });
}

std::optional<uint64_t> DmaRange::FetchAdd(uint64_t add) const {
  return ChangeWord(*this, [=](uintptr_t word) { return memory::FetchAdd(word, add); });
}

}  // namespace urxe::memory
