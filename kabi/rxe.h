// What the Linux rxe driver shares with its provider: rings and work queue entries.
#ifndef URXE_KABI_RXE_H_
#define URXE_KABI_RXE_H_

// The kernel's socket structs yield to libc's only if libc's come first.
#include <netinet/in.h>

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

}  // namespace urxe::kabi

#endif  // URXE_KABI_RXE_H_
