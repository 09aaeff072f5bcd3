#pragma once

#include <array>
#include <cstdint>

namespace urxe::kabi {

// The beginning of the public ibv_context. Programs call its verbs inline, so it cannot change.
struct ContextHead {
  using PollCq = int (*)(void* cq, int entries, void* completions);
  using ReqNotifyCq = int (*)(void* cq, int solicited_only);
  using PostSend = int (*)(void* qp, void* requests, void* refused);

  uintptr_t device;
  std::array<uintptr_t, 11> verbs;
  PollCq poll_cq;
  ReqNotifyCq req_notify_cq;
  std::array<uintptr_t, 12> more_verbs;
  PostSend post_send;
  std::array<uintptr_t, 6> last_verbs;
  int cmd_fd;
};

}  // namespace urxe::kabi
