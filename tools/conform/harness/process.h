// Running part of a test in another process, and reading what this one prints.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <type_traits>

#include "tools/conform/harness/endpoint.h"
#include "tools/conform/harness/posix.h"

namespace urxe::test {

// The side channel between a parent and its child.
class Channel {
 public:
  template <typename T>
  void Put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    PutBytes(&value, sizeof(value));
  }

  template <typename T>
  T Get() {
    T value;
    GetBytes(&value, sizeof(value));
    return value;
  }

  // Returns once both sides have called it.
  void Meet();

  // Connects `endpoint` to the one that the other side passes, and returns when both are ready.
  void Connect(Endpoint& endpoint);

 private:
  friend class Child;

  void PutBytes(const void* data, size_t size);
  void GetBytes(void* data, size_t size);

  Fd socket_;
};

// A forked process, which is killed if it is still there at destruction.
class Child : public Channel {
 public:
  // The child runs `body` and calls _exit: with 0, unless an expectation failed.
  explicit Child(const std::function<void(Channel& parent)>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void Stop();  // Returns once it has stopped.
  void Signal(int signal) const;
  [[nodiscard]] int Wait();  // The wait status; 0 is a clean exit.

 private:
  pid_t pid_ = 0;
};

// Runs the current test again in a new program image, which has never touched RDMA, and there
// runs `body`. Returns the wait status.
[[nodiscard]] int InFreshProcess(const std::function<void()>& body);

// Diverts descriptor 2 for as long as it lives.
class CapturedStderr {
 public:
  CapturedStderr();
  ~CapturedStderr();

  std::string Text() const;

 private:
  Fd original_;
  Fd capture_;
};

}  // namespace urxe::test
