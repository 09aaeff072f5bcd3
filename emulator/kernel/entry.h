#pragma once

#include <cerrno>
#include <exception>

namespace urxe::kernel {

// Exists while a thread is inside the emulator. It keeps the program's errno, and holds off
// cancellation: our system calls are cancellation points, which those of a real device are not.
class Entry {
 public:
  // True in a signal handler that has interrupted one, and in libc calls of our own.
  static bool InProgress();

  // ENOMEM for want of memory, and a system error's own errno. Any other exception is a bug of
  // ours: it gives EIO, and its text goes to `explain_internal_fault`.
  static int ErrnoOf(const std::exception& exception) noexcept;
  static inline void (*explain_internal_fault)(const char* what) = nullptr;

  Entry();
  Entry(const Entry&) = delete;
  ~Entry();

 private:
  int program_errno_;
  int cancel_state_ = 0;
};

// Every entry into the emulator runs through this. `refuse` turns an errno into the result: that
// is EDEADLK for a thread that is inside already, or that of an exception.
template <typename Refuse, typename Body>
auto Enter(Refuse refuse, Body body) -> decltype(body()) {
  if (Entry::InProgress()) return refuse(EDEADLK);
  const Entry entry;
  try {
    return body();
  } catch (const std::exception& exception) {
    return refuse(Entry::ErrnoOf(exception));
  }
}

// For an entry that cannot report a failure. It then returns a zero value.
template <typename Body>
auto Enter(Body body) {
  return Enter([](int) { return decltype(body())(); }, body);
}

}  // namespace urxe::kernel
