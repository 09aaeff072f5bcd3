// Under `urxe check`, what the program destroys is not freed at once. A later use then reaches the
// emulator with a handle that is dead, which it reports.
#pragma once

#include <infiniband/verbs.h>

namespace urxe::provider {

// Has `release` called on the object, now or later.
void Retire(void* object, void (*release)(void*));

template <typename Object>
void Retire(Object* object) {
  Retire(object, [](void* retired) { delete static_cast<Object*>(retired); });
}

void CloseContext(ibv_context* context);
inline bool IsClosed(const ibv_context* context) { return context->cmd_fd < 0; }
// Reports the use of a context that is closed, and returns an errno.
int RefuseClosed(const ibv_context* context);

// Posting and polling send no command, so they ask for themselves. Returns 0, or an errno.
int RefuseDestroyed(const ibv_context* context, uint32_t handle);
template <typename Queue>
int CheckAlive(const Queue& queue, const void* cookie) {
  return cookie != nullptr && !IsClosed(queue.context)
             ? 0
             : RefuseDestroyed(queue.context, queue.handle);
}

}  // namespace urxe::provider
