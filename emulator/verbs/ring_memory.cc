#include "emulator/verbs/ring_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "emulator/memory/user_memory.h"
#include "emulator/os/annotations.h"

namespace urxe::verbs {

Result<RingMemory> RingMemory::Create(transport::Ring::Shape shape, RingBacking& place) {
  RingMemory ring(shape);
  const size_t offset = std::exchange(place.used, place.used + shape.Bytes());
  if (place.uverbs_fd) {
    if (auto mapped = ring.MapFrom(*place.uverbs_fd); !mapped) return Pass(mapped);
  } else if (place.lent != 0) {
    if (place.lent % alignof(uint64_t) != 0 ||
        !memory::FaultIn({place.lent + offset, shape.Bytes()}, /*writable=*/true)) {
      return Refuse(EFAULT, "the parent domain's allocator gave no aligned, writable memory");
    }
    ring.start_ = reinterpret_cast<std::byte*>(place.lent + offset);
    std::memset(ring.start_, 0, sizeof(rxe_queue_buf));
  } else {
    // Mapping and unmapping would be most of what a small queue costs.
    ring.heap_.reset(std::calloc(1, shape.Bytes()));
    if (!ring.heap_)
      return Refuse(ENOMEM, "there is no memory for a ring of {} bytes", shape.Bytes());
    ring.start_ = static_cast<std::byte*>(ring.heap_.get());
  }
  return ring;
}

Result<> RingMemory::MapFrom(int uverbs_fd) {
  const size_t page = getpagesize();
  const size_t size = (shape_.Bytes() + page - 1) / page * page;
  if (size > UINT32_MAX)
    return Refuse(ENOMEM, "the stock provider cannot map a ring of {} bytes", size);
  // The file's position is the allocator: it moves atomically, and forked processes share it.
  const off_t end = lseek(uverbs_fd, static_cast<off_t>(size), SEEK_CUR);
  if (end < 0) return Cannot("allocate a ring");
  if (auto sized = Resize(uverbs_fd, end); !sized) return sized;
  auto pages = Mapping::Shared(uverbs_fd, static_cast<off_t>(end - size), size);
  if (!pages) return Pass(pages);
  pages_ = std::move(*pages);
  start_ = pages_.Bytes().data();
  offset_ = end - size;
  file_owner_ = getpid();
  return {};
}

// Swaps, so that the destructor of `other` frees the old memory.
RingMemory& RingMemory::operator=(RingMemory&& other) noexcept {
  std::swap(shape_, other.shape_);
  std::swap(start_, other.start_);
  std::swap(heap_, other.heap_);
  std::swap(pages_, other.pages_);
  std::swap(offset_, other.offset_);
  std::swap(file_owner_, other.file_owner_);
  return *this;
}

RingMemory::~RingMemory() {
  // Offsets are not reused, but the pages go back. A forked child leaves its parent's alone.
  if (!pages_.Bytes().empty() && file_owner_ == getpid()) {
    madvise(pages_.Bytes().data(), pages_.Bytes().size(), MADV_REMOVE);
  }
}

}  // namespace urxe::verbs
