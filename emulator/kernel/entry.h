#ifndef URXE_EMULATOR_KERNEL_ENTRY_H_
#define URXE_EMULATOR_KERNEL_ENTRY_H_

#include <cerrno>
#include <exception>

namespace urxe::kernel {

// A thread's stay in the emulator. It keeps the program's errno, and holds off cancellation:
// our system calls are cancellation points, which those of a real device are not.
class Entry {
 public:
  // True in a signal handler that has interrupted one, and in libc calls of our own.
  static bool InProgress();

  Entry();
  Entry(const Entry&) = delete;
  ~Entry();

 private:
  int program_errno_;
  int cancel_state_ = 0;
};

// Every entry into the emulator runs through this. `refuse` turns an errno into the result: that
// is EDEADLK for a thread that is inside already, and ENOMEM for an exception, since the only
// ones are for want of memory or threads.
template <typename Refuse, typename Body>
auto Enter(Refuse refuse, Body body) -> decltype(body()) {
  if (Entry::InProgress()) return refuse(EDEADLK);
  const Entry visit;
  try {
    return body();
  } catch (const std::exception&) {
    return refuse(ENOMEM);
  }
}

// For an entry that cannot fail, and then does nothing.
template <typename Body>
auto Enter(Body body) {
  return Enter([](int) { return decltype(body())(); }, body);
}

}  // namespace urxe::kernel

#endif  // URXE_EMULATOR_KERNEL_ENTRY_H_
