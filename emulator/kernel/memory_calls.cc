// What each call of libc that takes pages away means for pinned ones.
#include "emulator/kernel/memory_calls.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "emulator/check/checker.h"
#include "emulator/kernel/entry.h"
#include "emulator/memory/glibc_heap.h"
#include "emulator/memory/mappings.h"
#include "emulator/memory/page_change.h"
#include "emulator/memory/pending_change.h"
#include "emulator/memory/pin.h"

namespace urxe::kernel {
namespace {

using memory::PageChange;
using memory::UserRange;

uintptr_t StartOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Empty if the kernel will refuse the range, and so take nothing.
UserRange PagesAt(const void* start, size_t size) {
  constexpr uintptr_t kAddressSpace = uintptr_t{1} << 57;
  const bool valid =
      StartOf(start) % PageSize() == 0 && std::max(StartOf(start), size) < kAddressSpace;
  return valid ? UserRange{StartOf(start), size}.Pages() : UserRange{};
}

UserRange Beyond(UserRange range, size_t kept) {
  return kept < range.size ? range.Part(kept, range.size - kept) : UserRange{};
}

// Lets `urxe check` say where it was.
void NoteRelease(UserRange pages) {
  check::Checker* checker = check::Checker::OfProcess();
  if (checker != nullptr && PageChange().HasPins(pages)) checker->released.OnUnmapping(pages);
}

// Every real call is made outside our locks, and outside the emulator: the hooks of UCX and Open
// MPI may deregister memory, or take locks under which other threads register it.

// Wraps a call that may fail. The call loses the pages of `lost`, and moves those of `moving` to
// `offset` bytes before the address that it returns.
template <typename Call>
void* AroundCall(std::initializer_list<UserRange> lost, UserRange moving, size_t offset, Call call,
                 void* failure) {
  std::optional<memory::PendingChange> change;
  Enter([&] {
    for (const UserRange pages : lost) NoteRelease(pages);
    NoteRelease(moving);
    change.emplace(lost, moving);
  });
  void* result = call();
  Enter([&] {
    if (change) result == failure ? change->Undo() : change->Finish(StartOf(result) - offset);
    change.reset();
  });
  return result;
}

void Unmapping(const void* start, size_t size) {
  Enter([&] {
    NoteRelease(PagesAt(start, size));
    PageChange().SetAsideForGood(PagesAt(start, size));
  });
}

// madvise fails at the first VMA that is locked, when it has done those before.
UserRange BeforeLocked(UserRange pages) {
  if (!memory::HasLockedPages(pages)) return pages;
  for (const memory::Vma& vma : memory::VmasIn(pages)) {
    if (const UserRange part = vma.range & pages; memory::HasLockedPages(part))
      return pages.Part(0, part.start - pages.start);
  }
  return {};
}

bool Advising(const void* start, size_t size, int advice) {
  constexpr int kDontNeedLocked = 24;
  constexpr int kGuardInstall = 102;
  if (advice != MADV_DONTNEED && advice != MADV_FREE && advice != MADV_REMOVE &&
      advice != kDontNeedLocked && advice != kGuardInstall)
    return true;
  return !Enter([&] {
    UserRange pages = PagesAt(start, size);
    NoteRelease(pages);
    PageChange change;
    if (!change.HasPins(pages)) return false;
    if (advice != kDontNeedLocked) pages = BeforeLocked(pages);
    if (!change.HasPins(pages)) return false;
    // Linux never reclaims a pinned page.
    if (advice == MADV_FREE) return true;
    advice == MADV_REMOVE ? change.CopyFilesAside(pages) : change.SetAsideForGood(pages);
    return false;
  });
}

void Detaching(const void* start) {
  Enter([&] {
    // The segment may have been split into several.
    const std::vector vmas = memory::VmasIn({StartOf(start), SIZE_MAX - StartOf(start)});
    for (const memory::Vma& vma : vmas) {
      if (vma.path.starts_with("/SYSV") && vma.range.start - vma.offset == StartOf(start)) {
        NoteRelease(vma.range);
        PageChange().SetAside(vma.range);
      }
    }
  });
}

void* MapOver(const void* start, size_t size, RealCall call) {
  return AroundCall({PagesAt(start, size)}, {}, 0, call, MAP_FAILED);
}

void* Remap(const void* start, size_t old_size, size_t size, const void* target, RealCall call) {
  const UserRange old = PagesAt(start, old_size);
  const UserRange kept = old & PagesAt(start, size);
  return AroundCall({Beyond(old, kept.size), PagesAt(target, target != nullptr ? size : 0)}, kept,
                    0, call, MAP_FAILED);
}

// glibc shrinks its heaps when it likes, which can only be seen afterwards.
template <typename Call>
void WatchTrimming(const memory::Heap& heap, bool earlier_too, Call call) {
  const memory::PinId newest = memory::Pin::Newest();
  if (earlier_too && heap.earlier != 0) {
    WatchTrimming(memory::Heap::At(heap.earlier), earlier_too, call);
  } else {
    call();
  }
  if (const UserRange lost = heap.Trimmed(); lost.size != 0)
    Enter([&] {
      NoteRelease(lost);
      PageChange().Lost(lost, newest);
    });
}

template <typename Call>
void WatchTrimming(const memory::HeapBlock& block, Call call) {
  const memory::Heap heap = block.Home();
  WatchTrimming(heap, heap.earlier != 0 && block.IsFirstInUse(), call);
}

// Under `urxe check`, a block of a heap that may be registered is not used again at once.
bool NeedsQuarantine(const memory::HeapBlock& block) {
  return check::Checker::OfProcess() != nullptr && !block.IsMapped() &&
         Enter([&] { return PageChange().HasPins(block.Bytes().Pages()); });
}

void Free(void* pointer, void (*real)(void*)) {
  const memory::HeapBlock block(pointer);
  if (NeedsQuarantine(block)) {
    std::vector due = Enter([&] { return check::TheChecker().released.Quarantine(block.Bytes()); });
    for (void* each : due) WatchTrimming(memory::HeapBlock(each), [&] { real(each); });
    return Enter([&] { due = std::vector<void*>(); });
  }
  if (!block.IsMapped()) return WatchTrimming(block, [&] { real(pointer); });
  Enter([&] {
    NoteRelease(block.Pages());
    PageChange change;
    change.CopyAside(block.HeaderPage());  // glibc has yet to read it.
    change.SetAside(block.Pages());
  });
  real(pointer);
}

void* Reallocate(void* pointer, size_t size, void* (*real)(void*, size_t)) {
  const memory::HeapBlock block(pointer);
  if (NeedsQuarantine(block) && size > malloc_usable_size(pointer)) {
    void* moved = real(nullptr, size);
    if (moved == nullptr) return nullptr;
    std::memcpy(moved, pointer, malloc_usable_size(pointer));
    std::free(pointer);
    return moved;
  }
  const auto call = [&] { return real(pointer, size); };
  if (!block.IsMapped()) {
    void* result = nullptr;
    WatchTrimming(block, [&] { result = call(); });
    return result;
  }
  const UserRange old = block.Pages();
  const UserRange kept = old.Part(0, std::min(old.size, block.MappedSizeFor(size)));
  // glibc copies what mremap cannot grow, such as a block in which a part is marked DONTFORK.
  Enter([&] {
    PageChange change;
    if (block.MappedSizeFor(size) > old.size && change.HasPins(old) &&
        memory::VmasIn(old).size() > 1)
      change.CopyAside(old);
  });
  return AroundCall({Beyond(old, kept.size)}, kept, StartOf(pointer) - old.start, call, nullptr);
}

}  // namespace

const MemoryCalls kMemoryCalls{Unmapping, Advising, Detaching, MapOver, Remap, Free, Reallocate};

}  // namespace urxe::kernel
