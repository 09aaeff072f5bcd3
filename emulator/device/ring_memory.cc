#include "emulator/device/ring_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "emulator/os/annotations.h"

namespace urxe::device {

Result<RingMemory> RingMemory::Create(transport::Ring::Shape shape, std::optional<int> uverbs_fd) {
  RingMemory ring(shape);
  if (!uverbs_fd) {
    // Mapping and unmapping would be most of what a small queue costs.
    ring.heap_.reset(static_cast<std::byte*>(std::calloc(1, shape.Bytes())));
    if (!ring.heap_)
      return Refuse(ENOMEM, "there is no memory for a ring of {} bytes", shape.Bytes());
    // A poll reads the indices without a lock.
    IgnoreRacesOn(ring.heap_.get(), sizeof(rxe_queue_buf));
    return ring;
  }
  const size_t page = getpagesize();
  const size_t size = (shape.Bytes() + page - 1) / page * page;
  if (size > UINT32_MAX)
    return Refuse(ENOMEM, "the stock provider cannot map a ring of {} bytes", size);
  // The file's position is the allocator: it moves atomically, and forked processes share it.
  const off_t end = lseek(*uverbs_fd, static_cast<off_t>(size), SEEK_CUR);
  if (end < 0) return Cannot("allocate a ring");
  if (auto sized = Resize(*uverbs_fd, end); !sized) return Pass(sized);
  auto pages = Mapping::Shared(*uverbs_fd, static_cast<off_t>(end - size), size);
  if (!pages) return Pass(pages);
  ring.pages_ = std::move(*pages);
  ring.offset_ = end - size;
  ring.file_owner_ = getpid();
  return ring;
}

RingMemory::~RingMemory() {
  // Offsets are not reused, but the pages go back. A forked child leaves its parent's alone.
  if (!pages_.Bytes().empty() && file_owner_ == getpid()) {
    madvise(pages_.Bytes().data(), pages_.Bytes().size(), MADV_REMOVE);
  }
}

}  // namespace urxe::device
