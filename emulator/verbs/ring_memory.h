#pragma once

#include <cstdlib>
#include <memory>
#include <optional>

#include "emulator/os/mapping.h"
#include "emulator/transport/ring.h"

namespace urxe::verbs {

// Where the rings of one queue go. With neither of the first two, that is the heap.
struct RingBacking {
  // The stock provider maps them from the uverbs descriptor, which is a file in memory.
  std::optional<int> uverbs_fd;
  uintptr_t lent = 0;  // By a parent domain's allocator.
  size_t used = 0;
};

// The memory of a ring.
class RingMemory {
 public:
  static Result<RingMemory> Create(transport::Ring::Shape shape, RingBacking& place);
  RingMemory(RingMemory&&) = default;
  RingMemory& operator=(RingMemory&& other) noexcept;
  ~RingMemory();

  transport::Ring Ring() const { return {shape_, {start_, shape_.Bytes()}}; }
  // Where the stock provider finds it.
  mminfo Location() const {
    return {.offset = offset_, .size = static_cast<uint32_t>(pages_.Bytes().size())};
  }

 private:
  explicit RingMemory(transport::Ring::Shape shape) : shape_(shape) {}
  Result<> MapFrom(int uverbs_fd);

  transport::Ring::Shape shape_;
  std::byte* start_ = nullptr;
  std::unique_ptr<void, void (*)(void*)> heap_{nullptr, std::free};
  Mapping pages_;
  uint64_t offset_ = 0;
  pid_t file_owner_ = 0;
};

}  // namespace urxe::verbs
