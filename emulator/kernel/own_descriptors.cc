#include "emulator/kernel/own_descriptors.h"

#include <fcntl.h>

#include <utility>

namespace urxe::kernel {
namespace {

// Above the standard streams, which a daemon closes and expects to get back.
int Duplicate(int fd) {
  const bool closes_on_exec = (syscall(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC) != 0;
  return static_cast<int>(
      syscall(SYS_fcntl, fd, closes_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, STDERR_FILENO + 1));
}

}  // namespace

void OwnDescriptors::Keep(int& fd) {
  if (const int higher = fd <= STDERR_FILENO ? Duplicate(fd) : -1; higher >= 0)
    close(std::exchange(fd, higher));
  const std::lock_guard lock(mutex_);
  Add(fd);
}

bool OwnDescriptors::LetGo(int& fd) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(fd);
  if (entry == entries_.end() || entry->second.number != &fd) return false;
  const bool ours = entry->second.identity == FileIdentity::Of(fd);
  Remove(fd);
  return ours;
}

int OwnDescriptors::Next(int first) {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.lower_bound(first); entry != entries_.end(); ++entry) {
    if (entry->second.identity == FileIdentity::Of(entry->first)) return entry->first;
  }
  return -1;
}

bool OwnDescriptors::Renumber(int fd) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(fd);
  if (entry == entries_.end()) return true;
  const int other = Duplicate(fd);
  if (other < 0) return false;
  int& number = *entry->second.number;
  Remove(fd);
  Add(number = other);
  return true;
}

void OwnDescriptors::Add(int& fd) {
  entries_[fd] = {&fd, FileIdentity::Of(fd)};
  if (fd < kMostDescriptors) marks_[fd] = kOwnMark;
}

void OwnDescriptors::Remove(int fd) {
  entries_.erase(fd);
  uint8_t own = kOwnMark;
  if (fd < kMostDescriptors) marks_[fd].compare_exchange_strong(own, 0);
}

}  // namespace urxe::kernel
