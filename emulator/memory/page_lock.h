#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "emulator/memory/pin_table.h"
#include "emulator/os/shard.h"

namespace urxe::memory {

// While it lives, the process's pinned pages stay where they are.
//
// The program takes it whenever it unmaps, perhaps from inside its allocator. So its holder takes
// no lock that such a thread could have, and never calls malloc.
class PageLock {
 public:
  // Stands in for the lock while all pages are at their origin, without an atomic instruction.
  // Only for the holder of a shard's lock.
  class Bypass {
   public:
    Bypass() {
      bypassing[held_shard].flag.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);  // CloseBypass makes it a real one.
    }
    Bypass(const Bypass&) = delete;
    ~Bypass() { bypassing[held_shard].flag.store(false, std::memory_order_release); }

    explicit operator bool() const { return !closed.load(std::memory_order_acquire); }
  };

  PageLock();
  PageLock(const PageLock&) = delete;
  ~PageLock();

  static void BeforeFork();
  static void AfterFork();

  // Waits for pages that are in transit, and gives up the lock meanwhile.
  std::vector<UserRange> PlacesOf(const DmaRange& range) const;
  // How often pages have moved.
  uint64_t Moves() const { return pages_.moves; }

 protected:
  // Beyond any address.
  static constexpr uintptr_t kInTransit = uintptr_t{1} << 57;

  PinTable& Table() const { return pages_.table; }
  // Must come before any page moves.
  void CloseBypass();

 private:
  friend class Pin;
  struct Pages {
    Pages();

    std::mutex mutex;
    PinTable table;
    uint64_t moves = 0;
    bool can_bypass;
  };
  static Pages& OfProcess();

  struct alignas(64) Line {
    std::atomic<bool> flag;
  };
  static std::array<Line, kMostShards> bypassing;
  alignas(64) static inline std::atomic<bool> closed;

  Pages& pages_;
};

}  // namespace urxe::memory
