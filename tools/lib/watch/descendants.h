#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace urxe::watch {

using Seconds = std::chrono::duration<double>;

// From now on, this process's descendants are those that it starts, also if they detach themselves.
void AdoptDescendants();

// Reaps every child that has ended. Returns the wait status of `child`, if it is one of them.
std::optional<int> ReapChildren(pid_t child);

// Leaves out urxe-janitor and urxe-broker, which clean up and end by themselves.
std::vector<pid_t> LivingDescendants();

// Ends the processes that `living` names, by SIGTERM and then by SIGKILL, and calls `pause` while
// it waits. Returns how many there were.
size_t EndProcesses(const std::function<std::vector<pid_t>()>& living,
                    const std::function<void(Seconds)>& pause);
// The same for all living descendants.
size_t EndDescendants();

}  // namespace urxe::watch
