#include "emulator/kernel/file_table.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emulator/os/annotations.h"

namespace urxe::kernel {

// Race detectors do not understand reference counts: to them, whichever thread is the last to let
// go of a file races with the others.
FileTable::Entry::~Entry() {
  const UnreportedByValgrind unreported;
  file.reset();
}

FileTable::FileTable(Mark* marks) : marks_(marks), owner_(getpid()) {}

Result<int> FileTable::Add(Fd fd, std::shared_ptr<File> file) {
  if (!fd) return Cannot("open a descriptor");
  if (*fd >= kMostDescriptors) return Refuse(EMFILE, "descriptor {} is above urxe's limit", *fd);
  Replace(*fd, {std::move(file), FileIdentity::Of(*fd)});
  return fd.Release();
}

std::shared_ptr<File> FileTable::Find(int fd) {
  const auto found = std::make_shared<Entry>();
  {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(fd);
    if (entry == entries_.end()) return nullptr;
    *found = entry->second;
  }
  if (found->identity != FileIdentity::Of(fd)) return nullptr;
  return {found, found->file.get()};  // So the caller, too, lets go through ~Entry.
}

void FileTable::Duplicated(int from, int to) {
  if (IsOfThisProcess() && to < kMostDescriptors) Replace(to, {Find(from), FileIdentity::Of(to)});
}

void FileTable::Remove(unsigned first, unsigned last) {
  if (!IsOfThisProcess() || first >= kMostDescriptors) return;
  std::vector<Entry> removed;
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.lower_bound(static_cast<int>(first));
       entry != entries_.end() && static_cast<unsigned>(entry->first) <= last;
       entry = entries_.erase(entry)) {
    if (marks_[entry->first] != kOwnMark) marks_[entry->first] = 0;
    removed.push_back(entry->second);
  }
}

FileTable::Entry FileTable::Replace(int fd, Entry entry) {
  const std::lock_guard lock(mutex_);
  const bool ours = entry.file != nullptr;
  std::swap(entries_[fd], entry);
  if (!ours) entries_.erase(fd);
  last_mark_ = last_mark_ % (kOwnMark - 1) + 1;
  marks_[fd] = ours ? last_mark_ : 0;
  return entry;
}

void FileTable::AfterForkInChild() {
  owner_ = getpid();
  mutex_.unlock();
  std::unordered_map<File*, std::optional<int>> replacements;
  for (auto& [fd, entry] : entries_) {
    if (entry.identity != FileIdentity::Of(fd)) continue;
    const auto [replacement, first] = replacements.try_emplace(entry.file.get());
    if (first) replacement->second = entry.file->AfterForkInChild();
    if (const std::optional<int> own = replacement->second) {
      // libc's is intercepted, and would come back to this table.
      syscall(SYS_dup3, *own, fd, (fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
      entry.identity = FileIdentity::Of(fd);
    }
  }
}

}  // namespace urxe::kernel
