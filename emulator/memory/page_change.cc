#include "emulator/memory/page_change.h"

#include <tuple>

#include "emulator/memory/mappings.h"
#include "emulator/os/annotations.h"
#include "emulator/os/own_proc.h"

namespace urxe::memory {

using Owner = PinTable::Owner;

void PageChange::SetAside(UserRange range) {
  std::vector<UserRange> runs = Table().PinnedIn(range);
  for (size_t checked = relocations_.size(); !runs.empty();) {
    CloseBypass();
    SetRunAside(runs.back());
    runs.pop_back();
    // The kernel may have chosen a hole in the range itself.
    for (; checked < relocations_.size(); ++checked) {
      const UserRange again =
          UserRange{relocations_[checked].place, relocations_[checked].source.size} & range;
      if (again.size != 0) runs.push_back(again);
    }
  }
}

// Pages that are moved need a VMA of their own, and a process has only some 65,000. Copies share.
void PageChange::SetAsideForGood(UserRange range) {
  constexpr size_t kMostCopied = 256 << 10;
  for (const UserRange run : PinnedIn(range)) {
    if (run.size <= kMostCopied && IsAnonymous(run)) CopyAside(run);
  }
  SetAside(range);
}

void PageChange::SetRunAside(UserRange run) {
  if (MoveOut(run)) return;
  for (const Vma& vma : VmasIn(run)) {
    const UserRange part = vma.range & run;
    if (const uintptr_t view = vma.shared ? ViewPages(part.start, part.size) : 0) {
      Record({part, view, /*source_is_empty=*/false});
    } else if (!MoveOut(part)) {
      CopyOut(part);
    }
  }
}

// Fails across VMAs, for huge pages, before Linux 5.7 and under valgrind.
bool PageChange::MoveOut(UserRange run) {
  const UnreportedByValgrind unreported;
  const uintptr_t place = RemapPages(run.start, run.size, run.size, MREMAP_DONTUNMAP);
  if (place != 0) Record({run, place, /*source_is_empty=*/true});
  return place != 0;
}

void PageChange::CopyAside(UserRange range) {
  for (const UserRange run : Table().PinnedIn(range)) {
    CloseBypass();
    CopyOut(run);
  }
}

void PageChange::CopyFilesAside(UserRange range) {
  for (const Vma& vma : VmasIn(range)) {
    if (vma.shared) CopyAside(vma.range & range);
  }
}

void PageChange::CopyOut(UserRange run) {
  const uintptr_t place = MapZeroPages(run.size);
  if (place == 0) return;
  // This reads protected pages too.
  const Fd& memory = OwnProc::Files().memory;
  for (size_t offset = 0; offset < run.size; offset += PageSize()) {
    auto* page = reinterpret_cast<std::byte*>(place + offset);
    if (pread(*memory, page, PageSize(), static_cast<off_t>(run.start + offset)) < 0)
      std::ignore = Load(run.start + offset, {page, PageSize()});
  }
  Record({run, place, /*source_is_empty=*/false});
}

void PageChange::Record(const Relocation& relocation) {
  // Else a child would take the addresses for ours, after it has given them to something else.
  syscall(SYS_madvise, relocation.place, relocation.source.size, MADV_DOFORK);
  Table().Move(relocation.source, relocation.place, Owner::kTable);
  relocations_.push_back(relocation);
}

void PageChange::PutBack(const std::vector<Relocation>& relocations) {
  for (auto relocation = relocations.rbegin(); relocation != relocations.rend(); ++relocation) {
    const auto [source, place, source_is_empty] = *relocation;
    CloseBypass();
    if (!source_is_empty) {
      UnmapPages(place, source.size);
    } else if (RemapPages(place, source.size, source.size, MREMAP_FIXED, source.start) == 0) {
      continue;
    }
    Table().Move({place, source.size}, source.start, Owner::kProgram);
  }
}

UserRange PageChange::Depart(UserRange range) {
  if (!HasPins(range)) return {};
  CloseBypass();
  // Another thread may map, pin and move the old addresses before these pages arrive.
  const uintptr_t place = range.start + (1 + Moves() % 32) * kInTransit;
  Table().Move(range, place, Owner::kProgram);
  return {place, range.size};
}

void PageChange::Arrive(UserRange in_transit, uintptr_t to) {
  CloseBypass();
  Table().Move(in_transit, to, Owner::kProgram);
}

void PageChange::Lost(UserRange range, PinId newest) {
  for (const UserRange run : Table().PinnedIn(range, newest)) {
    CloseBypass();
    if (const uintptr_t place = MapZeroPages(run.size))
      Table().Move(run, place, Owner::kTable, newest);
  }
}

}  // namespace urxe::memory
