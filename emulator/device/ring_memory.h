#ifndef URXE_EMULATOR_DEVICE_RING_MEMORY_H_
#define URXE_EMULATOR_DEVICE_RING_MEMORY_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <optional>

#include "emulator/os/mapping.h"
#include "emulator/transport/ring.h"
#include "kabi/rxe.h"

namespace urxe::device {

// The memory of a ring. The stock provider maps it from the uverbs descriptor, which is a file in
// memory. Ours never sees a ring, so for it that is the heap.
class RingMemory {
 public:
  static Result<RingMemory> Create(transport::Ring::Shape shape, std::optional<int> uverbs_fd);

  RingMemory(RingMemory&&) = default;
  ~RingMemory();

  transport::Ring Ring() const {
    return {shape_, heap_ ? std::span(heap_.get(), shape_.Bytes()) : pages_.Bytes()};
  }
  // Where the stock provider finds it.
  mminfo Location() const {
    return {.offset = offset_, .size = static_cast<uint32_t>(pages_.Bytes().size())};
  }

 private:
  explicit RingMemory(transport::Ring::Shape shape) : shape_(shape) {}

  transport::Ring::Shape shape_;
  std::unique_ptr<std::byte, void (*)(void*)> heap_{nullptr, std::free};
  Mapping pages_;
  uint64_t offset_ = 0;
  pid_t file_owner_ = 0;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_RING_MEMORY_H_
