#include "emulator/os/fd.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <vector>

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

void CloseInherited(int first) {
  std::vector<int> inherited;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int fd = std::stoi(entry.path().filename());
    if (fd >= first && fcntl(fd, F_GETFD) == 0) inherited.push_back(fd);
  }
  for (const int fd : inherited) close(fd);
}

}  // namespace urxe
