#ifndef URXE_EMULATOR_DEVICE_RING_MEMORY_H_
#define URXE_EMULATOR_DEVICE_RING_MEMORY_H_

#include <sys/types.h>

#include <cstddef>
#include <optional>

#include "emulator/os/mapping.h"
#include "emulator/transport/ring.h"
#include "kabi/rxe.h"

namespace urxe::device {

// The pages of a ring. The stock provider maps them from the uverbs descriptor, which is a file in
// memory. Ours never sees a ring, so for it they are private.
class RingMemory {
 public:
  static Result<RingMemory> Create(transport::Ring::Shape shape, std::optional<int> uverbs_fd);

  RingMemory(RingMemory&&) = default;
  ~RingMemory();

  transport::Ring Ring() const { return {shape_, pages_.Bytes()}; }
  // Where the stock provider finds it.
  mminfo Location() const {
    return {.offset = offset_, .size = static_cast<uint32_t>(pages_.Bytes().size())};
  }

 private:
  RingMemory(transport::Ring::Shape shape, Mapping pages, uint64_t offset, pid_t file_owner)
      : shape_(shape), pages_(std::move(pages)), offset_(offset), file_owner_(file_owner) {}

  transport::Ring::Shape shape_;
  Mapping pages_;
  uint64_t offset_;
  pid_t file_owner_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_RING_MEMORY_H_
