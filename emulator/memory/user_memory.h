// Every access to the program's memory. Pages are not pinned, so each may find them gone or
// protected, and then returns false or nothing.
#ifndef URXE_EMULATOR_MEMORY_USER_MEMORY_H_
#define URXE_EMULATOR_MEMORY_USER_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace urxe::memory {

// Bytes of the program's. They are not a span, so that nobody touches them unguarded.
struct UserRange {
  uintptr_t start = 0;
  size_t size = 0;

  UserRange Part(size_t offset, size_t length) const { return {start + offset, length}; }
};

[[nodiscard]] bool Load(uintptr_t from, std::span<std::byte> to);

// The last byte lands last, and an aligned last word in one store: programs spin on them.
[[nodiscard]] bool Store(uintptr_t to, std::span<const std::byte> from);

// On aligned words. They return the value that was there.
std::optional<uint64_t> CompareSwap(uintptr_t word, uint64_t compare, uint64_t swap);
std::optional<uint64_t> FetchAdd(uintptr_t word, uint64_t add);

// Touches every page, as pinning it would.
[[nodiscard]] bool FaultIn(UserRange range, bool writable);

// Touches no page.
bool IsMapped(UserRange range);

enum class Persisted { kYes, kNotMapped, kIoError };

// Writes whatever part of the range is a shared file mapping back to its file, and waits.
Persisted Persist(UserRange range);

}  // namespace urxe::memory

#endif  // URXE_EMULATOR_MEMORY_USER_MEMORY_H_
