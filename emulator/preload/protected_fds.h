// The descriptors that a program cannot close: the emulator's own, and the run's lock, without
// which the run would end before a daemon does. All of this is async-signal-safe.
#pragma once

namespace urxe::preload {

bool IsRunLock(int fd);
bool IsProtected(int fd);
// The lowest from `first` on, or -1.
int NextProtected(int first);
// The program is about to put a file of its own there. False if ours has nowhere to go.
bool Vacate(int fd);

}  // namespace urxe::preload
