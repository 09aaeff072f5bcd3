#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "emulator/link/udp_socket.h"

namespace urxe::fabric {

// How many bytes wait in the socket of each range, in memory that all of a fabric's processes
// share. Senders of UC and UD add what they are about to send. The socket's reader corrects an
// estimate that has grown large, and the broker does so on request.
struct Backlogs {
  struct alignas(64) Entry {
    std::atomic<uint32_t> bytes;
    std::atomic<uint32_t> measurements;  // By the broker.
  };

  std::array<Entry, link::kRanges> ranges;
};

}  // namespace urxe::fabric
