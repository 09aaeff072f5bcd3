// urxe's extension of the rxe ABI, between our provider and the emulator.
//
// It travels as the driver data of uverbs commands. Both sides share an address space, so the
// data path is a table of functions, like a vDSO. The emulator thus sees every request, and
// decides every refusal.
#ifndef URXE_KABI_URXE_H_
#define URXE_KABI_URXE_H_

#include <cstdint>

#include "kabi/rxe.h"
#include "kabi/uverbs.h"
#include "kabi/verbs.h"

namespace urxe::kabi {

// Raised with every change to this file.
inline constexpr uint32_t kUrxeAbiVersion = 1;

// The emulator's objects, opaque to the provider.
struct QpCookie {};
struct CqCookie {};

struct SendRequest {
  uint64_t wr_id;
  const rxe_sge* sges;  // With kSendInline, their bytes are copied during the call.
  uint64_t remote_addr;
  uint64_t compare_add;
  uint64_t swap;
  uint64_t flush_length;
  uint32_t num_sge;
  WrOpcode opcode;
  uint32_t flags;
  uint32_t immediate;  // In network order.
  uint32_t rkey;
  uint8_t placement;
  uint8_t selectivity;
};

struct ReceiveRequest {
  uint64_t wr_id;
  const rxe_sge* sges;
  uint32_t num_sge;
};

// The two ways to post a list differ in what becomes of it when one request is refused.
enum class PostApi : uint32_t {
  kPostSend,  // The requests before it stand.
  kBuilder,   // ibv_wr_*: none does.
};

struct Posted {
  int error;
  uint32_t count;
};

struct DataPath {
  Posted (*post_send)(QpCookie* qp, const SendRequest* requests, uint32_t count, PostApi api);
  Posted (*post_receive)(QpCookie* qp, const ReceiveRequest* requests, uint32_t count);
  // When the CQ is empty, this also runs the device's receive path.
  uint32_t (*poll_cq)(CqCookie* cq, ib_uverbs_wc* completions, uint32_t capacity);
};

struct GetContextCommand {
  uint32_t version;
  uint32_t reserved;
};

struct GetContextResponse {
  const DataPath* data_path;
};

struct CreateCqCommand {
  uint64_t wc_fields;
  uint32_t init_mask;  // ibv_cq_init_attr_ex::comp_mask
  uint32_t extended;   // Made by ibv_create_cq_ex.
};

struct CreateCqResponse {
  CqCookie* cq;
};

struct CreateQpCommand {
  uint64_t send_ops;
  uint32_t init_mask;  // ibv_qp_init_attr_ex::comp_mask
  uint32_t reserved;
};

struct CreateQpResponse {
  QpCookie* qp;
};

inline constexpr uint32_t kCqInitFlags = 1 << 0;
inline constexpr uint32_t kQpInitPd = 1 << 0;
inline constexpr uint32_t kQpInitCreateFlags = 1 << 2;
inline constexpr uint32_t kQpInitSendOps = 1 << 6;

static_assert(sizeof(SendRequest) == 72);
static_assert(sizeof(CreateCqCommand) == 16);
static_assert(sizeof(CreateQpCommand) == 16);

}  // namespace urxe::kabi

#endif  // URXE_KABI_URXE_H_
