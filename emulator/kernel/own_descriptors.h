#pragma once

#include <map>
#include <mutex>

#include "emulator/kernel/emulator_api.h"
#include "emulator/kernel/file_identity.h"
#include "emulator/os/fd.h"

namespace urxe::kernel {

// The descriptors that the emulator has for itself. A kernel driver has none, so a program may
// close or overwrite any number that it does not know.
class OwnDescriptors final : public Fd::Keeper {
 public:
  explicit OwnDescriptors(Mark* marks) : marks_(marks) {}

  void Keep(int& fd) override;
  bool LetGo(int& fd) override;

  // The lowest from `first` on, or -1.
  int Next(int first);
  // Gives the descriptor another number, unless none is free. The old one stays open, for the
  // caller to close.
  bool Renumber(int fd);

  void BeforeFork() { mutex_.lock(); }
  void AfterFork() { mutex_.unlock(); }

 private:
  struct Entry {
    int* number;
    FileIdentity identity;
  };

  void Add(int& fd);
  void Remove(int fd);

  Mark* marks_;
  std::mutex mutex_;
  std::map<int, Entry> entries_;
};

}  // namespace urxe::kernel
