#include "emulator/os/fd.h"

#include <cerrno>

namespace urxe {

Fd::Fd(int fd) {
  if (fd < 0) return;
  const int error = errno;
  fd_.reset(new int(fd));
  if (keeper != nullptr) keeper->Keep(*fd_);
  errno = error;
}

int Fd::Release() {
  const std::unique_ptr<int> fd(fd_.release());
  return fd && (keeper == nullptr || keeper->LetGo(*fd)) ? *fd : kNone;
}

void Fd::Close::operator()(int* fd) const {
  if (keeper == nullptr || keeper->LetGo(*fd)) close(*fd);
  delete fd;
}

}  // namespace urxe
