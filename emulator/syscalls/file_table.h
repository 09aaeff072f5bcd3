#ifndef URXE_EMULATOR_SYSCALLS_FILE_TABLE_H_
#define URXE_EMULATOR_SYSCALLS_FILE_TABLE_H_

#include <sys/types.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"
#include "emulator/syscalls/file.h"

namespace urxe::syscalls {

// Which of the program's descriptors are ours. A file is released with its last descriptor, and
// never under a lock.
class FileTable {
 public:
  explicit FileTable(std::atomic<bool>* marks);

  // Hands the descriptor to the program.
  Result<int> Add(Fd fd, std::shared_ptr<File> file);
  // Null if the descriptor is not ours, also when it was closed behind our back.
  std::shared_ptr<File> Find(int fd);
  void Duplicated(int from, int to);
  void Remove(unsigned first, unsigned last);

  void BeforeFork() { mutex_.lock(); }
  void AfterForkInParent() { mutex_.unlock(); }
  void AfterForkInChild();

 private:
  struct Identity {
    static Identity Of(int fd);
    bool operator==(const Identity&) const = default;

    dev_t device;
    ino_t inode;
  };

  struct Entry {
    std::shared_ptr<File> file;
    Identity identity;
  };

  // Returns what was there.
  Entry Replace(int fd, Entry entry);

  std::atomic<bool>* marks_;
  pid_t owner_;
  std::mutex mutex_;
  std::map<int, Entry> entries_;
};

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_FILE_TABLE_H_
