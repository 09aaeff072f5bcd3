// urxe's extension of the rxe ABI, between our provider and the emulator.
//
// It travels as the driver data of uverbs commands. Both sides share an address space, so the
// data path is a table of functions, like a vDSO. The emulator thus sees every request, and
// decides every refusal.
#pragma once

#include <cstdint>

#include "kabi/rxe.h"
#include "kabi/uverbs.h"
#include "kabi/verbs.h"

namespace urxe::kabi {

// Raised with every change to this file.
inline constexpr uint32_t kUrxeAbiVersion = 4;

// The emulator's objects, opaque to the provider.
struct QpCookie {};
struct CqCookie {};
struct SrqCookie {};

struct SendRequest {
  uint64_t wr_id;
  const rxe_sge* sges;  // With kSendInline, their bytes are copied during the call.
  uint64_t remote_addr;
  uint64_t compare_add;
  uint64_t swap;
  uint64_t length;  // Of a FLUSH, or of a window.
  uint32_t num_sge;
  WrOpcode opcode;
  uint32_t flags;
  uint32_t immediate;  // In network order; or the key to invalidate.
  uint32_t rkey;
  uint8_t placement;
  uint8_t selectivity;

  // On a UD QP.
  uint32_t address_handle;
  uint32_t remote_qpn;
  uint32_t remote_qkey;

  uint32_t xrc_srq;

  // A bind makes the window's key `rkey`, and opens it on `length` bytes at `remote_addr`.
  uint32_t window;
  uint32_t window_region;
  uint32_t window_access;
};

struct ReceiveRequest {
  uint64_t wr_id;
  const rxe_sge* sges;
  uint32_t num_sge;
};

// The two ways to post a list differ in what becomes of it when one request is refused.
enum class PostApi : uint32_t {
  kPostSend,  // The requests before it are posted.
  kBuilder,   // ibv_wr_*: none is posted.
};

struct Posted {
  int error;
  uint32_t count;
};

// The device's clock is CLOCK_MONOTONIC, counted at the rate of hca_core_clock.
constexpr uint64_t Ticks(uint64_t nanoseconds, uint64_t kilohertz) {
  constexpr uint64_t kMillisecond = 1'000'000;
  return nanoseconds / kMillisecond * kilohertz +
         nanoseconds % kMillisecond * kilohertz / kMillisecond;
}

// The times are in ticks and in nanoseconds, and undefined unless asked for.
struct TimedCompletion {
  ib_uverbs_wc completion;
  uint64_t device_clock;
  uint64_t wall_clock;
};

// A long list is posted in several parts. --fault counts only the first.
enum class ListPart : uint32_t { kFirst, kLater };

struct DataPath {
  Posted (*post_send)(QpCookie* qp, const SendRequest* requests, uint32_t count, PostApi api,
                      ListPart part);
  Posted (*post_receive)(QpCookie* qp, const ReceiveRequest* requests, uint32_t count,
                         ListPart part);
  Posted (*post_srq_receive)(SrqCookie* srq, const ReceiveRequest* requests, uint32_t count,
                             ListPart part);
  // When the CQ is empty, these also run the device's receive path.
  uint32_t (*poll_cq)(CqCookie* cq, ib_uverbs_wc* completions, uint32_t capacity);
  uint32_t (*poll_timed)(CqCookie* cq, TimedCompletion* completions, uint32_t capacity);
  // Whether the run is under `urxe check`. The next two are only for such a run.
  bool (*is_checked)();
  // Names the calling thread's place in the program.
  uint16_t (*here)();
  // The program is using a context that it has closed there, or one of its objects.
  void (*used_after_close)(uint16_t closed);
};

struct GetContextCommand {
  uint32_t version;
  uint32_t reserved;
};

struct GetContextResponse {
  const DataPath* data_path;
};

// What the commands that make a queue begin with.
struct QueueCommand {
  uint64_t ring_memory;  // From a parent domain's allocator, or 0.
  int32_t async_fd;
  uint32_t init_mask;  // The comp_mask of the verb's attributes.
};

// Their response.
template <typename Cookie>
struct QueueResponse {
  Cookie* cookie;
  uint64_t ring_bytes;  // How much `ring_memory` such a queue takes.
  // What a QP's requests can really have, whatever the program is told.
  uint32_t max_send_sge;
  uint32_t max_inline_data;
};

struct CreateCqCommand {
  QueueCommand queue;
  uint64_t wc_fields;
  uint32_t parent_domain;
  uint32_t extended;  // Made by ibv_create_cq_ex.
};

struct CreateQpCommand {
  QueueCommand queue;
  uint64_t send_ops;
};

// Commands for what hardware's providers do without the kernel.
enum Command : uint32_t {
  kAllocThreadDomain = 0xc0,
  kDeallocThreadDomain,
  kAllocParentDomain,
  kCopyDeviceMemory,
  kFindDomain,
};

// In a command's number: the provider needs it within another verb, so --fault does not count it.
inline constexpr uint32_t kInnerCommand = 1 << 30;

struct Handle {
  uint32_t handle;
};

struct AllocThreadDomain {
  uint64_t response;  // A Handle.
  uint64_t comp_mask;
};

struct AllocParentDomain {
  uint64_t response;  // A Handle, which is a PD's.
  uint32_t pd_handle;
  uint32_t td_handle;  // Or kNoHandle.
  uint64_t comp_mask;
};

struct CopyDeviceMemory {
  uint64_t host_address;
  uint64_t offset;
  uint64_t length;
  uint32_t handle;
  uint32_t to_device;
};

inline constexpr uint32_t kNoHandle = UINT32_MAX;

// What a parent domain's allocator is asked for, as in urxedv.h.
inline constexpr uint64_t kQpResource = 1;
inline constexpr uint64_t kSrqResource = 2;
inline constexpr uint64_t kCqResource = 3;

inline constexpr uint32_t kParentDomainInitKnown = 3;
inline constexpr uint32_t kSrqInitKnown = 0xf;

inline constexpr uint32_t kCqInitFlags = 1 << 0;
inline constexpr uint32_t kCqInitParentDomain = 1 << 1;
inline constexpr uint32_t kQpInitPd = 1 << 0;
inline constexpr uint32_t kQpInitXrcd = 1 << 1;
inline constexpr uint32_t kQpInitCreateFlags = 1 << 2;
inline constexpr uint32_t kQpInitSendOps = 1 << 6;

static_assert(sizeof(SendRequest) == 104);
static_assert(sizeof(CreateCqCommand) == 32);
static_assert(sizeof(CreateQpCommand) == 24);

}  // namespace urxe::kabi
