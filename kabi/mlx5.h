// Between the stock mlx5 provider and a ConnectX: the driver's part of the commands, and what the
// queues hold. The fields of the latter are big-endian.
#pragma once

#include <array>
#include <cstdint>

// Ours must be the first to include the kernel's ib_user_verbs.h.
// clang-format off
#include "kabi/uverbs.h"
#include <rdma/mlx5-abi.h>
// clang-format on

namespace urxe::kabi::mlx5 {

// A send WQE is a whole number of segments, and takes whole blocks of its queue.
inline constexpr uint32_t kSegment = 16;
inline constexpr uint32_t kBlock = 64;
inline constexpr uint32_t kLargestSendWqe = 1024;
inline constexpr uint32_t kLargestReceiveWqe = 512;

// Offsets in a doorbell record.
inline constexpr uint32_t kReceiveCounter = 0;
inline constexpr uint32_t kSendCounter = 4;
inline constexpr uint32_t kCqConsumerIndex = 0;
inline constexpr uint32_t kCqArming = 4;
inline constexpr uint32_t kArmForSolicited = 1 << 24;

enum class Opcode : uint8_t {
  kNop = 0x00,
  kSendWithInvalidate = 0x01,
  kWrite = 0x08,
  kWriteWithImm = 0x09,
  kSend = 0x0a,
  kSendWithImm = 0x0b,
  kRead = 0x10,
  kCompareSwap = 0x11,
  kFetchAdd = 0x12,
  kUmr = 0x25,  // Binds or invalidates a window.
};

struct ControlSegment {
  static constexpr uint8_t kSolicited = 1 << 1;
  static constexpr uint8_t kSignalled = 2 << 2;
  static constexpr uint8_t kFence = 4 << 5;

  uint8_t modifier;
  std::array<uint8_t, 2> index;
  Opcode opcode;
  uint32_t qpn_and_segments;
  std::array<uint8_t, 3> reserved;
  uint8_t flags;
  uint32_t immediate;
};

struct XrcSegment {
  uint32_t srq;
  std::array<uint32_t, 3> reserved;
};

struct DatagramSegment {
  static constexpr uint32_t kHasRoute = 1U << 31;  // In `qpn`: a RouteSegment follows.

  uint32_t qkey;
  uint32_t reserved;
  uint32_t qpn;
  uint8_t rate_and_service_level;
  uint8_t path_bits;
  uint16_t lid;
};

struct RouteSegment {
  static constexpr uint32_t kIsGlobal = 1 << 30;

  std::array<uint8_t, 10> mac;
  uint8_t traffic_class;
  uint8_t hop_limit;
  uint32_t source_gid_and_flow;
  std::array<uint8_t, 16> gid;
};

struct RemoteSegment {
  uint64_t address;
  uint32_t key;
  uint32_t reserved;
};

struct AtomicSegment {
  uint64_t swap_or_add;
  uint64_t compare;
};

struct DataSegment {
  static constexpr uint32_t kInline = 1U << 31;  // In `size`: the bytes follow that field.
  static constexpr uint32_t kEndOfList = 0x100;  // As the key of a receive.

  uint32_t size;  // 0 stands for 2 GiB.
  uint32_t key;
  uint64_t address;
};

struct UmrSegment {
  static constexpr uint8_t kInline = 1 << 7;
  static constexpr uint8_t kCheckQpn = 1 << 3;

  uint8_t flags;
  std::array<uint8_t, 47> rest;
};

struct KeySegment {
  static constexpr uint8_t kFree = 1 << 6;
  static constexpr unsigned kAccessShift = 3;

  uint8_t state;
  uint8_t reserved;
  uint8_t access;  // Local write, remote read, remote write and atomics, from kAccessShift on.
  uint8_t reserved2;
  uint32_t qpn_and_tag;
  uint64_t reserved3;
  uint64_t start;
  uint64_t length;
  std::array<uint64_t, 4> rest;
};

// Begins each WQE of an SRQ.
struct NextSegment {
  uint16_t reserved;
  uint16_t next;
  std::array<uint32_t, 3> rest;
};

enum class CqeKind : uint8_t {
  kRequest = 0,
  kWriteWithImm = 1,
  kSend = 2,
  kSendWithImm = 3,
  kSendWithInvalidate = 4,
  kResized = 5,
  kRequestError = 13,
  kResponderError = 14,
};

struct Cqe {
  // In `kind_and_owner`: the message is in its first half, or in the 64 bytes before it.
  static constexpr uint8_t kHasMessage = 4;
  static constexpr uint8_t kFollowsMessage = 8;

  std::array<uint8_t, 17> reserved;
  uint8_t path_bits;
  uint32_t reserved2 [[gnu::packed]];
  uint16_t source_lid;
  uint32_t flags_and_source_qpn;
  std::array<uint8_t, 4> headers;
  uint32_t user_index;
  uint32_t immediate;
  uint32_t reserved3;
  uint32_t size;
  uint64_t timestamp;  // After an error, its last byte is the syndrome.
  uint32_t opcode_and_qpn;
  uint16_t wqe_counter;
  uint8_t signature;
  uint8_t kind_and_owner;
};

static_assert(sizeof(ControlSegment) == kSegment && sizeof(DatagramSegment) == kSegment);
static_assert(sizeof(RouteSegment) == 2 * kSegment && sizeof(UmrSegment) == 3 * kSegment);
static_assert(sizeof(KeySegment) == kBlock && sizeof(Cqe) == 64);

}  // namespace urxe::kabi::mlx5
