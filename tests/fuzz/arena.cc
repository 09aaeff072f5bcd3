#include "tests/fuzz/arena.h"

#include <sys/mman.h>

#include "tests/fuzz/target.h"

namespace urxe::fuzz::arena {

void Map() {
  constexpr uint64_t kLowest = 0x1'0000;  // Nothing can be mapped below.
  void* lowest = reinterpret_cast<void*>(kLowest);
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  Require(mmap(lowest, 3 * kStart, PROT_NONE, kFlags, -1, 0) == lowest &&
              mprotect(Bytes().data(), kSize, PROT_READ | PROT_WRITE) == 0,
          "the arena cannot be mapped");
}

}  // namespace urxe::fuzz::arena
