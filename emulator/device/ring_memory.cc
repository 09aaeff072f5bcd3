#include "emulator/device/ring_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "emulator/os/annotations.h"

namespace urxe::device {

Result<RingMemory> RingMemory::Create(transport::Ring::Shape shape, std::optional<int> uverbs_fd) {
  const size_t page = getpagesize();
  const size_t size = (shape.Bytes() + page - 1) / page * page;
  if (!uverbs_fd) {
    auto pages = Mapping::Private(size);
    if (!pages) return Pass(pages);
    // A poll reads the indices without a lock.
    IgnoreRacesOn(pages->Bytes().data(), sizeof(rxe_queue_buf));
    return RingMemory(shape, std::move(*pages), 0, 0);
  }
  if (size > UINT32_MAX)
    return Refuse(ENOMEM, "the stock provider cannot map a ring of {} bytes", size);
  // The file's position is the allocator: it moves atomically, and forked processes share it.
  const off_t end = lseek(*uverbs_fd, static_cast<off_t>(size), SEEK_CUR);
  if (end < 0) return Cannot("allocate a ring");
  if (auto sized = Resize(*uverbs_fd, end); !sized) return Pass(sized);
  auto pages = Mapping::Shared(*uverbs_fd, static_cast<off_t>(end - size), size);
  if (!pages) return Pass(pages);
  return RingMemory(shape, std::move(*pages), end - size, getpid());
}

RingMemory::~RingMemory() {
  // Offsets are not reused, but the pages go back. A forked child leaves its parent's alone.
  if (!pages_.Bytes().empty() && file_owner_ != 0 && file_owner_ == getpid()) {
    madvise(pages_.Bytes().data(), pages_.Bytes().size(), MADV_REMOVE);
  }
}

}  // namespace urxe::device
