#ifndef URXE_EMULATOR_SYSCALLS_NLDEV_H_
#define URXE_EMULATOR_SYSCALLS_NLDEV_H_

#include "emulator/device/run_state.h"
#include "emulator/syscalls/netlink_reply.h"

namespace urxe::syscalls {

struct NldevOutcome {
  Result<> result;
  // A dump reports its result in its last message, and is not acknowledged.
  bool dumped = false;
};

// Answers one request of RDMA netlink, all but its result.
NldevOutcome AnswerNldev(const device::RunState& run, nlmsghdr& request, NetlinkReply& reply);

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_NLDEV_H_
