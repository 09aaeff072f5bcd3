#pragma once

#include <unistd.h>

#include <memory>

namespace urxe {

// Owns a file descriptor.
class Fd {
 public:
  // Protects the emulator's descriptors from the program. It may give one another number whenever
  // the process's lock is free, so keep the Fd and not the number.
  class Keeper {
   public:
    virtual void Keep(int& fd) = 0;
    // False if the number has been closed behind our back, and is no longer ours.
    virtual bool LetGo(int& fd) = 0;

   protected:
    ~Keeper() = default;
  };
  static inline Keeper* keeper = nullptr;

  Fd() = default;
  explicit Fd(int fd);

  explicit operator bool() const { return fd_ != nullptr; }
  // The reference follows a change of number, and a move of the Fd.
  const int& operator*() const { return fd_ ? *fd_ : kNone; }
  int Release();

 private:
  static constexpr int kNone = -1;
  struct Close {
    void operator()(int* fd) const;
  };

  std::unique_ptr<int, Close> fd_;
};

// Closes what this process was given, from `first` on: whoever reads the other end of a pipe waits
// for its close.
void CloseInherited(int first = 0);

}  // namespace urxe
