#ifndef URXE_EMULATOR_OS_THREAD_H_
#define URXE_EMULATOR_OS_THREAD_H_

#include <functional>
#include <thread>

namespace urxe {

// Starts a thread that takes none of the host program's signals.
std::thread StartQuietThread(const char* name, std::function<void()> body);

}  // namespace urxe

#endif  // URXE_EMULATOR_OS_THREAD_H_
