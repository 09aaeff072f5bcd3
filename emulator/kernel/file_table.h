#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>

#include "emulator/kernel/emulator_api.h"
#include "emulator/kernel/file.h"
#include "emulator/kernel/file_identity.h"
#include "emulator/os/fd.h"
#include "emulator/os/result.h"

namespace urxe::kernel {

// Which of the program's descriptors are ours. A file is released with its last descriptor, and
// never under a lock.
class FileTable {
 public:
  explicit FileTable(Mark* marks);

  // Hands the descriptor to the program.
  Result<int> Add(Fd fd, std::shared_ptr<File> file);
  // Null if the descriptor is not ours, also when it was closed behind our back.
  std::shared_ptr<File> Find(int fd);
  // False in a child of vfork, which shares this memory but not the descriptors.
  bool IsOfThisProcess() const { return getpid() == owner_; }
  void Duplicated(int from, int to);
  void Remove(unsigned first, unsigned last);

  void BeforeFork() { mutex_.lock(); }
  void AfterForkInParent() { mutex_.unlock(); }
  void AfterForkInChild();

 private:
  struct Entry {
    ~Entry();

    std::shared_ptr<File> file;
    FileIdentity identity;
  };

  // Returns what was there.
  Entry Replace(int fd, Entry entry);

  Mark* marks_;
  uint8_t last_mark_ = 0;
  pid_t owner_;
  std::mutex mutex_;
  std::map<int, Entry> entries_;
};

}  // namespace urxe::kernel
