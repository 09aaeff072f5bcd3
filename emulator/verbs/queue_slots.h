#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "emulator/check/checker.h"
#include "emulator/os/annotations.h"
#include "emulator/process/device.h"

namespace urxe::verbs {

// Counts the slots of a send, receive or shared queue as hardware's providers do. Posting takes a
// slot, and only polling a completion frees it. All but Free need the process's lock.
class QueueSlots {
 public:
  explicit QueueSlots(std::string_view name) : name_(name) {
    IgnoreRacesOn(&freed_, sizeof(freed_));
  }

  uint64_t InUse() const { return taken_ - freed_.load(std::memory_order_relaxed); }
  bool HasRoom(size_t more, uint32_t size) const { return InUse() + more <= size; }
  // As HasRoom, but follows the profile. `unfinished` requests have not completed yet.
  Result<> CheckRoom(size_t more, uint32_t size, uint32_t unfinished, process::Device& device) {
    const bool was_full = std::exchange(full_, true);
    if (unfinished + more > size)
      return Refuse(ENOMEM, "the {} is full: it holds {} requests", name_, size);
    if (!HasRoom(more, size)) {
      if (device.GetProfile().quirks.slots_freed_at_poll ||
          check::Checker::OfProcess() != nullptr) {
        return Refuse(ENOMEM,
                      "the {} is full: it holds {} requests, and each keeps its slot until its "
                      "completion, or a later one, has been polled",
                      name_, size);
      }
      device.Used().Defy(&Quirks::slots_freed_at_poll);
    }
    full_ = false;
    // The program has taken the refusal for back-pressure, so that is no clue to a later failure.
    if (was_full) device.Run().refusals.NoteProgress();
    return {};
  }

  void Take(uint32_t count) { taken_ += count; }
  void Free(uint32_t count) { freed_.fetch_add(count, std::memory_order_relaxed); }
  // No CQ may have a completion of this queue.
  void FreeAll() { taken_ = freed_.load(std::memory_order_relaxed); }

 private:
  std::string_view name_;
  bool full_ = false;  // At the last check.
  uint64_t taken_ = 0;
  std::atomic<uint64_t> freed_ = 0;
};

}  // namespace urxe::verbs
