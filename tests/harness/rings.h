// For tests under `--link shm`, whose first packets still go by UDP.
#pragma once

#include "tests/harness/harness.h"  // IWYU pragma: export

namespace urxe::test {

inline constexpr const char* kThroughRings = "sent_shm_pkts";

inline ibv_wc_status StatusOfAWrite(Endpoint& endpoint) {
  endpoint.Post({.opcode = IBV_WR_RDMA_WRITE});
  return endpoint.NextCompletion().status;
}

// Writes until a request and its ACK have both gone through rings.
inline void AwaitRings(Endpoint& endpoint) {
  const auto sent = [&] { return endpoint.device().Counter(kThroughRings); };
  ASSERT_TRUE(Eventually([&] {
    const uint64_t before = sent();
    return StatusOfAWrite(endpoint) == IBV_WC_SUCCESS && sent() >= before + 2;
  }));
}

}  // namespace urxe::test
