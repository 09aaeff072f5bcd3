#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <functional>
#include <thread>

namespace urxe {

// As gettid, which came with glibc 2.30.
inline pid_t ThreadId() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// Starts a thread that takes none of the host program's signals.
std::thread StartQuietThread(const char* name, std::function<void()> body);

// The emulator's threads do not count. False if in doubt.
bool ProgramHasOneThread();

// Call it when the main thread has ended. The process then exits with the program's last thread,
// although the emulator's threads still run.
void ExitWithLastThread();
// Call it in a forked child.
void ForgetQuietThreads();

// For a thread that works in short bursts: on Linux 6.12 and later it then preempts a spinning
// thread at once, instead of waiting for the end of that one's time slice.
void AskForPromptWakeUps();

}  // namespace urxe
