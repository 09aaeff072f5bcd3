#ifndef URXE_EMULATOR_KERNEL_NLDEV_NLDEV_H_
#define URXE_EMULATOR_KERNEL_NLDEV_NLDEV_H_

#include "emulator/run/run_state.h"
#include "emulator/kernel/nldev/netlink_reply.h"

namespace urxe::syscalls {

struct NldevOutcome {
  Result<> result;
  // A dump reports its result in its last message, and is not acknowledged.
  bool dumped = false;
};

// Answers one request of RDMA netlink, all but its result.
NldevOutcome AnswerNldev(const device::RunState& run, nlmsghdr& request, NetlinkReply& reply);

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_KERNEL_NLDEV_NLDEV_H_
