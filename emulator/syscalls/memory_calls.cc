// What each call of libc that takes pages away means for pinned ones.
#include "emulator/syscalls/memory_calls.h"

#include <sys/mman.h>

#include <algorithm>
#include <optional>

#include "emulator/memory/glibc_heap.h"
#include "emulator/memory/mappings.h"
#include "emulator/memory/page_change.h"
#include "emulator/memory/pin.h"
#include "emulator/syscalls/shield.h"

namespace urxe::syscalls {
namespace {

using memory::PageChange;
using memory::UserRange;

uintptr_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Empty if the kernel will refuse the range, and so take nothing.
UserRange PagesAt(const void* start, size_t size) {
  constexpr uintptr_t kAddressSpace = uintptr_t{1} << 57;
  const bool valid =
      AddressOf(start) % PageSize() == 0 && std::max(AddressOf(start), size) < kAddressSpace;
  return valid ? UserRange{AddressOf(start), size}.Pages() : UserRange{};
}

UserRange Beyond(UserRange range, size_t kept) {
  return kept < range.size ? range.Part(kept, range.size - kept) : UserRange{};
}

// For a call that may fail or move pages. If `prepare` finds pins, the device waits meanwhile.
// `follow` is given the result.
template <typename Prepare, typename Call, typename Follow>
void* Accompany(Prepare prepare, Call call, void* failure, Follow follow) {
  std::optional<void*> result;
  int error = 0;
  Shielded([&] {
    PageChange change;
    prepare(change);
    if (!change.HasBegun()) return;
    result = call();
    error = errno;
    *result == failure ? change.PutBack() : follow(change, AddressOf(*result));
  });
  if (result == failure) errno = error;
  return result ? *result : call();
}

// The real call follows outside the lock: the hooks of UCX and Open MPI take locks under which
// other threads register memory.
void Unmapping(const void* start, size_t size) {
  Shielded([&] { PageChange().SetAside(PagesAt(start, size)); });
}

bool Advising(const void* start, size_t size, int advice) {
  constexpr int kDontNeedLocked = 24;
  constexpr int kGuardInstall = 102;
  if (advice != MADV_DONTNEED && advice != MADV_FREE && advice != MADV_REMOVE &&
      advice != kDontNeedLocked && advice != kGuardInstall)
    return true;
  return !Shielded([&] {
    const UserRange pages = PagesAt(start, size);
    PageChange change;
    if (!change.HasPins(pages) || (advice != kDontNeedLocked && memory::HasLockedPages(pages)))
      return false;
    // Linux never reclaims a pinned page.
    if (advice == MADV_FREE) return true;
    advice == MADV_REMOVE ? change.CopyFilesAside(pages) : change.SetAside(pages);
    return false;
  });
}

void Detaching(const void* start) {
  Shielded([&] {
    // The segment may have been split into several.
    const std::vector vmas = memory::VmasIn({AddressOf(start), SIZE_MAX - AddressOf(start)});
    for (const memory::Vma& vma : vmas) {
      if (vma.path.starts_with("/SYSV") && vma.range.start - vma.offset == AddressOf(start))
        PageChange().SetAside(vma.range);
    }
  });
}

void* MapOver(const void* start, size_t size, RealCall call) {
  return Accompany([&](PageChange& change) { change.SetAside(PagesAt(start, size)); }, call,
                   MAP_FAILED, [](PageChange&, uintptr_t) {});
}

void* Remap(const void* start, size_t old_size, size_t size, const void* target, RealCall call) {
  const UserRange old = PagesAt(start, old_size);
  const UserRange kept = old & PagesAt(start, size);
  const auto prepare = [&](PageChange& change) {
    change.SetAside(Beyond(old, kept.size));
    if (target != nullptr) change.SetAside(PagesAt(target, size));
    change.Hold(kept);
  };
  return Accompany(prepare, call, MAP_FAILED,
                   [&](PageChange& change, uintptr_t to) { change.Moved(kept, to); });
}

// glibc shrinks its heaps when it likes, which can only be seen afterwards.
template <typename Call>
void WatchTrimming(const memory::HeapBlock& block, Call call) {
  const memory::PinId newest = memory::Pin::Newest();
  const memory::Heap heap = block.Home();
  call();
  if (const UserRange lost = heap.Trimmed(); lost.size != 0)
    Shielded([&] { PageChange().Lost(lost, newest); });
}

void Free(void* pointer, void (*real)(void*)) {
  const memory::HeapBlock block(pointer);
  if (!block.IsMapped()) return WatchTrimming(block, [&] { real(pointer); });
  Shielded([&] {
    PageChange change;
    change.CopyAside(block.HeaderPage());  // glibc has yet to read it.
    change.SetAside(block.Pages());
  });
  real(pointer);
}

void* Reallocate(void* pointer, size_t size, void* (*real)(void*, size_t)) {
  const memory::HeapBlock block(pointer);
  const auto call = [&] { return real(pointer, size); };
  if (!block.IsMapped()) {
    void* result = nullptr;
    WatchTrimming(block, [&] { result = call(); });
    return result;
  }
  const UserRange old = block.Pages();
  const UserRange kept = old.Part(0, std::min(old.size, block.MappedSizeFor(size)));
  const auto prepare = [&](PageChange& change) {
    // glibc copies what mremap cannot grow, such as a block in which a part is marked DONTFORK.
    if (block.MappedSizeFor(size) > old.size && change.HasPins(old) &&
        memory::VmasIn(old).size() > 1)
      change.CopyAside(old);
    change.SetAside(Beyond(old, kept.size));
    change.Hold(kept);
  };
  return Accompany(prepare, call, nullptr, [&](PageChange& change, uintptr_t result) {
    change.Moved(kept, old.start + (result - AddressOf(pointer)));
  });
}

}  // namespace

const MemoryCalls kMemoryCalls{Unmapping, Advising, Detaching, MapOver, Remap, Free, Reallocate};

}  // namespace urxe::syscalls
