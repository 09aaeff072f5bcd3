#include "emulator/os/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "emulator/os/annotations.h"
#include "emulator/os/pages.h"

namespace urxe {

Result<Mapping> Mapping::Private(size_t size) {
  return Map(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0, size);
}

Result<Mapping> Mapping::Shared(int fd, off_t offset, size_t size) {
  return Map(PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset, size);
}

Result<Mapping> Mapping::View(int fd, size_t size, off_t offset) {
  return Map(PROT_READ, MAP_SHARED, fd, offset, size);
}

Result<Mapping> Mapping::Map(int access, int flags, int fd, off_t offset, size_t size) {
  void* start = mmap(reinterpret_cast<void*>(PlacementHint(size)), size, access, flags, fd, offset);
  if (start == MAP_FAILED && errno == EAGAIN)
    return Refuse(ENOMEM, "after mlockall, {} more bytes exceed `ulimit -l`; raise it", size);
  if (start == MAP_FAILED) return Cannot("map memory");
  // What other processes share is ordered by atomics, not by our locks.
  if ((flags & MAP_SHARED) != 0) IgnoreRacesOn(start, size);
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(start), size};
  return mapping;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Result<> Resize(int fd, off_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(size) > limit.rlim_cur) {
    return Refuse(ENOMEM, "{} bytes of shared memory exceed `ulimit -f`; raise it", size);
  }
  // Unlike ftruncate, this cannot shrink a file that a forked process has grown meanwhile.
  if (pwrite(fd, "", 1, size - 1) != 1) return Cannot("allocate shared memory");
  return {};
}

Result<> Reserve(int fd, size_t offset, size_t size) {
  errno = posix_fallocate(fd, static_cast<off_t>(offset), static_cast<off_t>(size));
  return errno == 0 ? Result<>() : Cannot("make room for a run's files");
}

}  // namespace urxe
