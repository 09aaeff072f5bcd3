// Access to the program's memory by address. Each may find the pages gone or protected, and then
// returns false or nothing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "emulator/os/pages.h"

namespace urxe::memory {

// A range of the program's memory. It is not a span, so that nobody touches it unguarded.
struct UserRange {
  uintptr_t start = 0;
  size_t size = 0;

  uintptr_t End() const { return start + size; }
  UserRange Part(size_t offset, size_t length) const { return {start + offset, length}; }
  // Widened to whole pages.
  UserRange Pages() const {
    const size_t before = start % PageSize();
    return {start - before, (before + size + PageSize() - 1) & -PageSize()};
  }
  // What the two have in common.
  UserRange operator&(UserRange other) const {
    const uintptr_t first = std::max(start, other.start);
    return {first, std::max(first, std::min(End(), other.End())) - first};
  }
  bool operator==(const UserRange&) const = default;
};

[[nodiscard]] bool Load(uintptr_t from, std::span<std::byte> to);

// The last byte lands last, and an aligned last word in one store: programs spin on them.
[[nodiscard]] bool Store(uintptr_t to, std::span<const std::byte> from);

using Hash = uint64_t (*)(const void* bytes, size_t size);
std::optional<uint64_t> Digest(UserRange range, Hash hash);

// On aligned words. They return the value that was there.
std::optional<uint64_t> CompareSwap(uintptr_t word, uint64_t compare, uint64_t swap);
std::optional<uint64_t> FetchAdd(uintptr_t word, uint64_t add);

// Touches every page, as pinning it would.
[[nodiscard]] bool FaultIn(UserRange range, bool writable);

// These touch no page.
bool IsMapped(UserRange range);
bool HasLockedPages(UserRange range);

// From now on, these accesses pass over what AddressSanitizer or valgrind forbids the program.
void HideAccessesFromSanitizers();

enum class Persisted { kYes, kNotMapped, kIoError };

// Writes whatever part of the range is a shared file mapping back to its file, and waits.
Persisted Persist(UserRange range);

}  // namespace urxe::memory
