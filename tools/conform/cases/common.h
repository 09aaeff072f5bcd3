// What the cases of several areas share.
#pragma once

#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "tools/conform/case.h"  // IWYU pragma: export

namespace urxe::conform {

// With the access flag that each needs at the responder.
inline constexpr std::pair<ibv_wr_opcode, int> kRemoteOperations[] = {
    {IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE},
    {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_ACCESS_REMOTE_WRITE},
    {IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ},
    {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC},
    {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC},
    {IBV_WR_ATOMIC_WRITE, IBV_ACCESS_REMOTE_WRITE}};

inline std::vector<int> SubsetsOf(int flags) {
  std::vector<int> subsets;
  for (int subset = 0; subset <= flags; ++subset) {
    if ((subset & ~flags) == 0) subsets.push_back(subset);
  }
  return subsets;
}

inline std::string NameOfAccess(int access) {
  const auto word = [&](int flag, const char* name) {
    return std::string((access & flag) != 0 ? name : "");
  };
  if (access == 0) return "Nothing";
  return word(IBV_ACCESS_REMOTE_READ, "Read") + word(IBV_ACCESS_REMOTE_WRITE, "Write") +
         word(IBV_ACCESS_REMOTE_ATOMIC, "Atomic") + word(IBV_ACCESS_FLUSH_GLOBAL, "Global") +
         word(IBV_ACCESS_FLUSH_PERSISTENT, "Persistent");
}

// Gives the device time for retries, which no verb shows. A case must also pass without it.
inline void WaitForRetries() { usleep(30'000); }

inline void NeedsSges(uint32_t count) {
  if (subject.capacity.max_send_sge < count || subject.capacity.max_recv_sge < count)
    Skip("the device has too few SGEs");
}

// An IPv4 multicast address that no case beside this one uses. `which` is 0 or 1.
inline std::string OwnGroup(int which) {
  const int pid = getpid();
  return "239." + std::to_string(47 + which) + "." + std::to_string(pid >> 8 & 0xff) + "." +
         std::to_string(pid & 0xff);
}

}  // namespace urxe::conform
