#include "emulator/check/released_memory.h"

#include <memory>

#include "emulator/memory/mappings.h"
#include "emulator/memory/page_lock.h"

namespace urxe::check {
namespace {

constexpr size_t kMostUnmapped = 1024;
constexpr size_t kMostFreed = 8192;
constexpr size_t kMostFreedBytes = 64 << 20;

// Whether both addresses show the same byte of a shared file.
bool AreOneByte(uintptr_t one, uintptr_t other) {
  const std::vector first = memory::VmasIn({one, 1});
  const std::vector second = memory::VmasIn({other, 1});
  const auto offset = [](const memory::Vma& vma, uintptr_t at) {
    return vma.offset + at - vma.range.start;
  };
  return !first.empty() && !second.empty() && first[0].shared && second[0].shared &&
         first[0].inode == second[0].inode && offset(first[0], one) == offset(second[0], other);
}

// The first of the bytes whose address no longer leads to its page.
std::optional<uintptr_t> FirstLost(const memory::DmaRange& bytes) {
  if (const memory::PageLock::Bypass all_in_place; all_in_place) return std::nullopt;
  const std::vector places = memory::PageLock().PlacesOf(bytes);
  uintptr_t origin = bytes.origin.start;
  for (const memory::UserRange place : places) {
    if (place.start != origin && !AreOneByte(place.start, origin)) return origin;
    origin += place.size;
  }
  return std::nullopt;
}

}  // namespace

void ReleasedMemory::OnUnmapping(memory::UserRange pages) {
  const StackId here = Here();
  const std::lock_guard lock(mutex_);
  if (unmapped_.size() == kMostUnmapped) unmapped_.pop_back();
  unmapped_.push_front({pages, here});
}

std::vector<void*> ReleasedMemory::Quarantine(memory::UserRange block) {
  const StackId here = Here();
  const std::lock_guard lock(mutex_);
  std::vector<void*> due;
  // A block that is freed twice is the allocator's to complain about.
  if (!freed_.emplace(block.start, Released{block, here}).second)
    return {2, reinterpret_cast<void*>(block.start)};
  freed_by_age_.push_back(block.start);
  freed_bytes_ += block.size;
  while (freed_.size() > kMostFreed || freed_bytes_ > kMostFreedBytes) {
    due.push_back(reinterpret_cast<void*>(freed_by_age_.front()));
    freed_bytes_ -= freed_.extract(freed_by_age_.front()).mapped().range.size;
    freed_by_age_.pop_front();
  }
  return due;
}

std::optional<Place> ReleasedMemory::WhereReleased(const memory::DmaRange& bytes) {
  const std::optional<uintptr_t> lost = FirstLost(bytes);
  const std::lock_guard lock(mutex_);
  if (lost) {
    for (const auto& [pages, stack] : unmapped_) {
      if (*lost - pages.start < pages.size) return Place{Role::kUnmapped, stack};
    }
    return Place{Role::kUnmapped, StackId::kUnknown};
  }
  const auto next = freed_.lower_bound(bytes.origin.End());
  if (next == freed_.begin() || std::prev(next)->second.range.End() <= bytes.origin.start)
    return std::nullopt;
  return Place{Role::kFreed, std::prev(next)->second.stack};
}

// Another thread may have been in the middle of a change.
void ReleasedMemory::AfterForkInChild() { std::construct_at(this); }

}  // namespace urxe::check
