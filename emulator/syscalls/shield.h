#ifndef URXE_EMULATOR_SYSCALLS_SHIELD_H_
#define URXE_EMULATOR_SYSCALLS_SHIELD_H_

#include <cerrno>
#include <exception>

namespace urxe::syscalls {

// Every entry into the emulator runs through this: it keeps the program's errno, and no exception
// gets out. The only ones are for want of memory or threads.
template <typename Value, typename Body>
Value Shielded(Value out_of_memory, Body body) {
  const int program_errno = errno;
  Value result = out_of_memory;
  try {
    result = body();
  } catch (const std::exception&) {
    result = out_of_memory;
  }
  errno = program_errno;
  return result;
}

template <typename Body>
void Shielded(Body body) {
  Shielded(false, [&] {
    body();
    return true;
  });
}

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_SHIELD_H_
