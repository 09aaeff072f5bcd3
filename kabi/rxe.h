// What the Linux rxe driver shares with its provider: rings and work queue entries.
#pragma once

// The kernel's socket structs yield to libc's only if libc's come first.
#include <netinet/in.h>
#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include <linux/stddef.h>

// The kernel's macro holds an empty struct, which takes up a byte in C++ and shifts the layouts.
#undef __DECLARE_FLEX_ARRAY
// NOLINTNEXTLINE(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming)
#define __DECLARE_FLEX_ARRAY(type, name) type name[0]

#include <rdma/rdma_user_rxe.h>

namespace urxe::kabi {

inline constexpr uint32_t kRxeAbiVersion = 2;

// The member of rxe_send_wr::wr that headers before Linux 6.2 lack. The length is not here but
// in rxe_dma_info.
struct RxeFlush {
  uint64_t remote_addr;
  uint32_t unused_length;
  uint32_t rkey;
  uint8_t placement;
  uint8_t selectivity;
};

static_assert(sizeof(RxeFlush) <= sizeof(rxe_send_wr::wr));
static_assert(sizeof(rxe_dma_info) == 24);
static_assert(sizeof(rxe_send_wqe) == 208);
static_assert(sizeof(rxe_recv_wqe) == 40);
static_assert(sizeof(rxe_sge) == 16);
static_assert(offsetof(rxe_queue_buf, data) == 384);

// The beginning of the public ibv_cq_ex. The stock provider asks for both kinds of CQ with the same
// command, and gives both this much memory. Only an extended one has start_poll.
struct ExtendedCqHead {
  std::array<uintptr_t, 3> context_channel_and_user;
  uint32_t handle;
  int32_t entries;
  pthread_mutex_t mutex;
  pthread_cond_t condition;
  uint32_t comp_events_completed;
  uint32_t async_events_completed;
  std::array<uint32_t, 2> mask_and_status;
  uint64_t wr_id;
  uintptr_t start_poll;
};

// The public ibv_srq and ibv_qp, as far as the count of the events that have been acknowledged.
template <size_t kPointers, size_t kNumbers>
struct QueueHead {
  std::array<uintptr_t, kPointers> pointers;
  std::array<uint32_t, kNumbers> numbers;
  pthread_mutex_t mutex;
  pthread_cond_t condition;
  uint32_t events_completed;
};
using SrqHead = QueueHead<3, 1>;
using QpHead = QueueHead<6, 4>;

}  // namespace urxe::kabi
