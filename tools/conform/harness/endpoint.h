// One end of a conversation: a QP with its PD and CQ.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/conform/harness/device.h"
#include "tools/conform/harness/flush.h"
#include "tools/conform/harness/memory.h"

namespace urxe::test {

inline constexpr uint32_t kDefaultQkey = 0x1122'3344;
inline constexpr size_t kGrh = sizeof(ibv_grh);  // Precedes each message that UD receives.

// How requests are posted. FLUSH and ATOMIC_WRITE always take ibv_wr_*.
enum class Api { kPostSend, kWr };

struct Options {
  ibv_qp_type type = IBV_QPT_RC;
  std::optional<Pd> pd;    // Default: that of `srq`, or else one on a context of its own.
  std::optional<Cq> cq;    // For both queues. Default: one that cannot overrun.
  std::optional<Srq> srq;  // An XRC_RECV QP needs one, and takes its domain and its CQ.
  Api api = Api::kPostSend;
  ibv_qp_cap capacity = subject.capacity;
  bool signal_all = false;
  std::optional<int> access;  // Default: all that the device has.
  uint8_t gid_index = subject.gid_index;
  ibv_mtu mtu = subject.mtu;
  uint32_t first_psn = 0x123456;
  uint8_t timeout = 17;
  uint8_t retry_count = 7;
  uint8_t rnr_retry = 7;
  uint8_t min_rnr_timer = 12;
  uint8_t max_rd_atomic = subject.rd_atomic;
  uint8_t max_dest_rd_atomic = subject.rd_atomic;
  std::optional<uint64_t> operations;  // For ibv_wr_*. Default: all. With 0, it has no such API.
  uint8_t port = kPort;
  uint16_t pkey_index = 0;
};

// What the peer needs to know to connect.
struct Address {
  ibv_gid gid;
  uint32_t qpn;
  uint32_t psn;
  uint32_t srq_number = 0;  // For XRC.
  uint16_t lid = 0;         // On InfiniBand, which then needs no GID.
};

// Where a request goes on UD and XRC. What is left out is taken from the QP's peer.
struct Destination {
  ibv_ah* ah = nullptr;
  std::optional<uint32_t> qpn;
  uint32_t qkey = kDefaultQkey;
  std::optional<uint32_t> srq_number;
};

// The arguments of ibv_modify_qp.
struct Transition {
  ibv_qp_attr attributes;
  int mask = IBV_QP_STATE;
};

struct Request {
  ibv_wr_opcode opcode;
  std::vector<Slice> local;
  Slice remote;  // Its size counts only for FLUSH. Its rkey is also the one to invalidate or bind.
  uint64_t id = 0;
  unsigned flags = IBV_SEND_SIGNALED;
  uint32_t immediate = 0;  // In host order.
  uint64_t operand = 0;    // What an atomic compares with, adds or writes.
  uint64_t swap = 0;
  uint8_t placement = IBV_FLUSH_GLOBAL;
  uint8_t level = IBV_FLUSH_RANGE;
  Destination to;
  ibv_mw* window = nullptr;
  ibv_mw_bind_info binding = {};
};

// Methods named Try* return the verb's errno; the others throw it.
class Endpoint {
 public:
  explicit Endpoint(const Options& options = {});  // In RESET.

  ibv_qp* qp() const { return qp_.get(); }
  const Pd& pd() const { return pd_; }
  const Cq& cq() const { return cq_; }
  const Device& device() const { return pd_.device(); }
  const ibv_qp_cap& capacity() const { return options_.capacity; }  // As granted.
  Address address() const;

  Region Register(size_t size, int access = kReadWrite) const;
  Region RegisterFilled(size_t size, int access = kReadWrite) const;

  ibv_ah_attr RouteTo(const ibv_gid& gid) const;
  ibv_ah_attr RouteTo(const Address& peer) const;
  Owned<ibv_ah> NewAh(ibv_ah_attr route) const;

  Transition ToInit() const;
  Transition ToRtr(const Address& peer) const;
  Transition ToRts() const;
  [[nodiscard]] int TryModify(Transition transition);
  void Modify(const Transition& transition);
  void MoveTo(ibv_qp_state state);    // For steps that need no attribute.
  void Connect(const Address& peer);  // From RESET to RTS. On UD it only sets a default.
  ibv_qp_attr Query() const;
  ibv_qp_state State() const { return Query().qp_state; }
  [[nodiscard]] bool Reaches(ibv_qp_state state) const;

  [[nodiscard]] int TryPost(std::vector<Request> batch);
  void PostAll(const std::vector<Request>& batch);
  void Post(const Request& request);
  void Send(const Slice& source);
  void Write(const Slice& source, const Slice& target);
  void Read(const Slice& destination, const Slice& source);
  void FetchAdd(const Slice& result, const Slice& target, uint64_t addend);
  void CompareSwap(const Slice& result, const Slice& target, uint64_t expected, uint64_t desired);
  void AtomicWrite(const Slice& target, uint64_t value);
  void Flush(const Slice& target, uint8_t placement, uint8_t level = IBV_FLUSH_RANGE);

  [[nodiscard]] int TryReceive(const std::vector<Slice>& buffers, uint64_t id = 0);
  void Receive(const Slice& buffer, uint64_t id = 0);

  [[nodiscard]] int TryAttach(const ibv_gid& group) const {
    return ibv_attach_mcast(qp(), &group, 0);
  }
  int TryDetach(const ibv_gid& group) const { return ibv_detach_mcast(qp(), &group, 0); }

  ibv_wc NextCompletion() const { return cq_.Next(); }
  bool HasCompletion() const { return cq_.Poll().has_value(); }  // Consumes it.

 private:
  Options options_;
  Pd pd_;
  Cq cq_;
  Address peer_ = {};
  Owned<ibv_ah> ah_;  // To `peer_`, on UD.
  Owned<ibv_qp> qp_;
};

struct Pair {
  Endpoint client;
  Endpoint server;
};

void Connect(Endpoint& a, Endpoint& b);
Pair ConnectedPair(const Options& both = {});
Pair ConnectedPair(const Options& client, const Options& server);

// An XRC_SEND client, and an XRC_RECV server that receives through `srq`.
Pair XrcPair(const Srq& srq, Options client = {});

// ibv_create_qp_ex, for a QP of the least capacity that asks for just these `send_ops_flags`.
ibv_qp* CreateQpWith(const Pd& pd, const Cq& cq, uint64_t operations,
                     ibv_qp_type type = IBV_QPT_RC);

void Needs(ibv_qp_type type);
void Needs(ibv_wr_opcode opcode);

const char* NameOf(ibv_wr_opcode opcode);
const char* NameOf(ibv_qp_type type);
const char* NameOf(Api api);

}  // namespace urxe::test
