// The variables that give a program the device. A child whose environment lacks them gets them
// back.
#pragma once

#include <alloca.h>

#include <cstddef>

namespace urxe::preload {

// In bytes, for the next call. 0 if nothing is missing, or if URXE_RUN names another run or none.
size_t RoomToComplete(char* const* environment);
char** Complete(char* const* environment, void* room);

// It allocates on the stack alone, since it may follow a vfork.
template <typename Call>
auto WithRunVariables(char* const* environment, Call call) {
  const size_t room = RoomToComplete(environment);
  return call(room == 0 ? environment : Complete(environment, alloca(room)));
}

}  // namespace urxe::preload
