// Turns a SIGSEGV or SIGBUS in our own accesses to the program's memory into a return value.
#pragma once

#include <csignal>
#include <cstdint>

namespace urxe::memory {

// Runs `access`; false if it touched memory that is not there. A fault leaves it by a long jump,
// so it must own nothing and hold no lock.
bool RunGuarded(void (*access)(void* context), void* context);

template <typename Access>
bool Guarded(Access access) {
  return RunGuarded([](void* context) { (*static_cast<Access*>(context))(); }, &access);
}

// glibc blocks them past our hooks, as for the thread of a timer. Cheap after the first time.
void UnblockFaults();

// Offers each SIGSEGV, or each SIGBUS, to `claim` first. If that returns true, the access is
// repeated.
void ClaimFaultsWith(int signal, bool (*claim)(uintptr_t address));

// The program has changed this thread's signal mask. Async-signal-safe.
void OnSignalMaskChanged();

// The program's sigaction for SIGSEGV and SIGBUS. Once the guard is installed it stays so, and
// hands the program's own faults to whatever is set here.
int ProgramSigaction(int signal, const struct sigaction* action, struct sigaction* old);

}  // namespace urxe::memory
