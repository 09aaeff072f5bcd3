#pragma once

#include "emulator/kernel/nldev/netlink_reply.h"
#include "emulator/run/run_state.h"

namespace urxe::kernel {

struct NldevOutcome {
  Result<> result;
  // A dump reports its result in its last message, and is not acknowledged.
  bool dumped = false;
};

// Answers one request of RDMA netlink, all but its result.
NldevOutcome AnswerNldev(const run::RunState& run, const run::HostState& host, nlmsghdr& request,
                         NetlinkReply& reply);

}  // namespace urxe::kernel
