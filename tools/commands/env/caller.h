#pragma once

#include <sys/types.h>

namespace urxe::env {

// The shell or program that wants this process's output: the nearest ancestor that is neither a
// subshell nor a wrapper such as `sh -c` or `timeout`. 0 if it is outside this PID namespace.
pid_t Caller();

}  // namespace urxe::env
