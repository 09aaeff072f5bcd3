// One request for each row, and all that both ends see of it. The rows were first recorded between
// two Linux 6.12 Soft-RoCE devices.
#include <optional>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

constexpr size_t kSize = 2 * kPage;
constexpr uint64_t kSource = 0x0706'0504'0302'0100;
constexpr uint64_t kUntouched = 0xf8f9'fafb'fcfd'feff;
constexpr uint64_t kValue = 0x1122'3344'5566'7788;

constexpr int kGlobal = kReadWrite | IBV_ACCESS_FLUSH_GLOBAL;
constexpr int kPersistent = kReadWrite | kFlushAccess;
constexpr uint8_t kBoth = IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT;

enum class Twist {
  kNone,
  kBadRkey,
  kBadLkey,
  kSmallReceive,
  kLateReceive,
  kPeerNotReady,
};

struct Given {
  ibv_wr_opcode opcode;
  size_t length = 8;
  size_t offset = 0;
  uint8_t placement = IBV_FLUSH_GLOBAL;
  uint8_t level = IBV_FLUSH_RANGE;
  std::optional<int> mr;  // Default: all remote access, and for a FLUSH the global placement.
  std::optional<int> qp;
  Twist twist = Twist::kNone;
  bool receive = true;
};

struct Seen {
  ibv_wc_status status;
  ibv_wc_opcode opcode;
  unsigned flags;
};

struct Outcome {
  Seen requester;
  std::optional<Seen> receive;
  std::optional<ibv_event_type> event;  // The responder's.
  ibv_qp_state responder = IBV_QPS_RTS;
  uint64_t first_word = kUntouched;
};

struct Row {
  const char* name;
  Rule rule;
  Given given;
  Outcome outcome;
};

Outcome Done(ibv_wc_opcode opcode, uint64_t first_word = kUntouched) {
  return {.requester = {IBV_WC_SUCCESS, opcode}, .first_word = first_word};
}

Outcome Received(ibv_wc_opcode sent, unsigned flags = 0) {
  const bool is_send = sent == IBV_WC_SEND;
  return {.requester = {IBV_WC_SUCCESS, sent, flags},
          .receive = Seen{IBV_WC_SUCCESS, is_send ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM, flags},
          .first_word = is_send ? kUntouched : kSource};
}

Outcome Refused(ibv_wc_status status, ibv_event_type event, bool had_receive) {
  return {.requester = {status},
          .receive = had_receive ? std::optional(Seen{IBV_WC_WR_FLUSH_ERR}) : std::nullopt,
          .event = event,
          .responder = IBV_QPS_ERR};
}

Outcome AccessError(bool had_receive = true) {
  return Refused(IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR, had_receive);
}

Outcome InvalidRequest(bool had_receive = true) {
  return Refused(IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR, had_receive);
}

std::vector<Row> Rows() {
  constexpr ibv_wr_opcode kFlush = IBV_WR_FLUSH;
  constexpr ibv_wr_opcode kAtomicWrite = IBV_WR_ATOMIC_WRITE;
  const Outcome flushed = Done(IBV_WC_FLUSH);
  // clang-format off
  return {
    {"Send", {"ibv_post_send(3)", "A SEND completes a receive with its length."},
     {IBV_WR_SEND, 61}, Received(IBV_WC_SEND)},
    {"SendMulti", {"ibv_post_send(3)", "A SEND of several packets completes one receive."},
     {IBV_WR_SEND, 2501}, Received(IBV_WC_SEND)},
    {"SendImm", {"ibv_poll_cq(3)", "Immediate data shows in the flags of the completion."},
     {IBV_WR_SEND_WITH_IMM, 64}, Received(IBV_WC_SEND, IBV_WC_WITH_IMM)},
    {"WriteMulti", {"ibv_post_send(3)", "A WRITE places its bytes, and takes no receive."},
     {IBV_WR_RDMA_WRITE, 3501}, Done(IBV_WC_RDMA_WRITE, kSource)},
    {"WriteImm", {"ibv_post_send(3)", "A WRITE with immediate data takes a receive."},
     {IBV_WR_RDMA_WRITE_WITH_IMM, 64},
     Received(IBV_WC_RDMA_WRITE, IBV_WC_WITH_IMM)},
    {"ReadMulti", {"ibv_post_send(3)", "A READ leaves no trace at the responder."},
     {IBV_WR_RDMA_READ, 3501}, Done(IBV_WC_RDMA_READ)},
    {"FetchAdd", {"ibv_post_send(3)", "Fetch-and-add adds to the word."},
     {IBV_WR_ATOMIC_FETCH_AND_ADD}, Done(IBV_WC_FETCH_ADD, kUntouched + 5)},
    {"CmpSwap", {"ibv_post_send(3)", "Compare-and-swap replaces a word that matches."},
     {IBV_WR_ATOMIC_CMP_AND_SWP}, Done(IBV_WC_COMP_SWAP, kValue)},
    {"AtomicWrite",
     {"Linux: atomic_write_reply", "ATOMIC_WRITE stores its word, and completes with 8 bytes."},
     {kAtomicWrite}, Done(IBV_WC_ATOMIC_WRITE, kValue)},
    {"FlushGlobalRange",
     {"Linux: process_flush", "A global FLUSH of a range completes with its length."},
     {kFlush, 256, 64}, flushed},
    {"FlushGlobalMr", {"Linux: process_flush", "A global FLUSH of a whole MR succeeds."},
     {kFlush, 256, 64, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR}, flushed},
    {"NakRemoteAccess", {"Linux: check_rkey", "A WRITE with a bad rkey gives REM_ACCESS_ERR."},
     {.opcode = IBV_WR_RDMA_WRITE, .length = 64, .twist = Twist::kBadRkey}, AccessError()},
    {"RnrThenOk", {"Linux: rxe_completer", "A SEND waits for a receive that is posted late."},
     {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kLateReceive, .receive = false},
     Received(IBV_WC_SEND)},

    {"FlushPersistentRange", {"Linux: process_flush", "A persistent FLUSH of a range succeeds."},
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE, kPersistent}, flushed},
    {"FlushPersistentMr", {"Linux: process_flush", "A persistent FLUSH of a whole MR succeeds."},
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_MR, kPersistent}, flushed},
    {"FlushPlacement3", {"Linux: process_flush", "A FLUSH may have both placements."},
     {kFlush, 256, 64, kBoth, IBV_FLUSH_RANGE, kPersistent}, flushed},
    {"FlushPersistentZeroLen", {"Linux: rxe_flush_pmem_iova", "A persistent FLUSH may be empty."},
     {kFlush, 0, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE, kPersistent}, flushed},

    {"FlushGlobalMrLacksFlag", {"Linux: check_rkey", "A global FLUSH needs the flag on the MR."},
     {.opcode = kFlush, .length = 256, .mr = kReadWrite}, AccessError()},
    {"FlushGlobalQpLacksFlag",
     {"Linux: check_qp_attr_access", "A global FLUSH needs the flag on the QP."},
     {.opcode = kFlush, .length = 256, .qp = kRemoteAccess}, InvalidRequest()},
    {"FlushGlobalMrLacksRemoteRw",
     {"Linux: check_rkey", "A FLUSH needs neither REMOTE_READ nor REMOTE_WRITE."},
     {.opcode = kFlush, .length = 256, .mr = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_FLUSH_GLOBAL},
     flushed},
    {"FlushPersistentRangeMrLacksFlag",
     {"Linux: check_rkey", "A persistent FLUSH of a range needs the flag on the MR."},
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT}, AccessError()},
    {"FlushPersistentMrMrLacksFlag",
     {"Linux: check_rkey", "A persistent FLUSH of a whole MR needs the flag on it."},
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_MR}, AccessError()},
    {"FlushRangeOutOfRange",
     {"Linux: check_rkey", "A FLUSH of a range that leaves the MR is refused."},
     {kFlush, 256, kSize - 8}, AccessError()},
    {"FlushMrOutOfRange", {"Linux: check_rkey", "A FLUSH of a whole MR ignores its range."},
     {kFlush, 256, kSize + kPage, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR}, flushed},
    {"FlushBadRkey", {"Linux: check_rkey", "A FLUSH with a bad rkey is refused."},
     {.opcode = kFlush, .length = 256, .twist = Twist::kBadRkey}, AccessError()},
    {"FlushZeroLen", {"Linux: check_rkey", "A FLUSH may be empty."},
     {kFlush, 0}, flushed},
    {"FlushZeroLenWholeMr", {"Linux: check_rkey", "A FLUSH of a whole MR needs no length."},
     {kFlush, 0, 0, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR}, flushed},
    {"FlushZeroLenBadRkey", {"Linux: check_rkey", "Even an empty FLUSH needs a good rkey."},
     {.opcode = kFlush, .length = 0, .twist = Twist::kBadRkey}, AccessError()},
    {"FlushPlacement0", {"Linux: process_flush", "A FLUSH without a placement succeeds."},
     {.opcode = kFlush, .length = 256, .placement = 0}, flushed},
    {"FlushPlacement0MrLacksFlag",
     {"Linux: check_rkey", "A FLUSH without a placement needs no flag."},
     {.opcode = kFlush, .length = 256, .placement = 0, .mr = kReadWrite}, flushed},
    {"FlushPlacement3MrGlobalOnly",
     {"Linux: lookup_mr", "A FLUSH of both placements needs both flags on the MR."},
     {.opcode = kFlush, .length = 256, .placement = kBoth}, AccessError()},
    {"FlushPlacement3MrLacksFlag",
     {"Linux: lookup_mr", "An MR with neither flag refuses a FLUSH of both placements."},
     {.opcode = kFlush, .length = 256, .placement = kBoth, .mr = kReadWrite}, AccessError()},

    {"AtomicWriteMisaligned",
     {"Linux: rxe_mr_do_atomic_write", "An ATOMIC_WRITE must be aligned to 8 bytes."},
     {.opcode = kAtomicWrite, .offset = 4}, InvalidRequest()},
    {"AtomicWriteMrLacksRemoteWrite",
     {"Linux: check_rkey", "An ATOMIC_WRITE needs REMOTE_WRITE on the MR."},
     {.opcode = kAtomicWrite, .mr = kReadWrite & ~IBV_ACCESS_REMOTE_WRITE}, AccessError()},
    {"AtomicWriteMrLacksRemoteAtomic",
     {"Linux: check_rkey", "An ATOMIC_WRITE needs no REMOTE_ATOMIC."},
     {.opcode = kAtomicWrite, .mr = kReadWrite & ~IBV_ACCESS_REMOTE_ATOMIC},
     Done(IBV_WC_ATOMIC_WRITE, kValue)},
    {"AtomicWriteQpLacksRemoteWrite",
     {"Linux: check_qp_attr_access", "An ATOMIC_WRITE needs REMOTE_WRITE on the QP."},
     {.opcode = kAtomicWrite, .qp = kRemoteAccess & ~IBV_ACCESS_REMOTE_WRITE}, InvalidRequest()},
    {"AtomicWriteBadRkey", {"Linux: check_rkey", "An ATOMIC_WRITE with a bad rkey is refused."},
     {.opcode = kAtomicWrite, .twist = Twist::kBadRkey}, AccessError()},
    {"AtomicWriteOutOfRange", {"Linux: check_rkey", "An ATOMIC_WRITE outside the MR is refused."},
     {.opcode = kAtomicWrite, .offset = kSize}, AccessError()},
    {"AtomicWriteMisalignedNoRecvPosted",
     {"Linux: rxe_receiver", "A responder without receives fails on an invalid request too."},
     {.opcode = kAtomicWrite, .offset = 4, .receive = false}, InvalidRequest(false)},

    {"FetchAddMisaligned", {"Linux: rxe_mr_do_atomic_op", "An atomic must be aligned to 8 bytes."},
     {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .offset = 4}, InvalidRequest()},
    {"WriteBadRkeyNoRecvPosted",
     {"Linux: rxe_receiver", "A responder without receives fails on a bad rkey too."},
     {.opcode = IBV_WR_RDMA_WRITE, .length = 64, .twist = Twist::kBadRkey, .receive = false},
     AccessError(false)},
    {"WriteZeroLenBadRkey", {"Linux: check_rkey", "The rkey of an empty WRITE is not checked."},
     {.opcode = IBV_WR_RDMA_WRITE, .length = 0, .twist = Twist::kBadRkey}, Done(IBV_WC_RDMA_WRITE)},
    {"ReadZeroLenBadRkey", {"Linux: check_rkey", "The rkey of an empty READ is not checked."},
     {.opcode = IBV_WR_RDMA_READ, .length = 0, .twist = Twist::kBadRkey}, Done(IBV_WC_RDMA_READ)},
    {"RecvTooSmall",
     {"IBTA: completion errors",
      "A receive that is too small gives LOC_LEN_ERR and REM_INV_REQ_ERR."},
     {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kSmallReceive},
     {.requester = {IBV_WC_REM_INV_REQ_ERR}, .receive = Seen{IBV_WC_LOC_LEN_ERR},
      .responder = IBV_QPS_ERR}},
    {"SendBadLkey", {"IBTA: completion errors", "A SEND with a bad lkey gives LOC_PROT_ERR."},
     {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kBadLkey},
     {.requester = {IBV_WC_LOC_PROT_ERR}}},
    {"ReadBadLkey", {"Linux: do_read", "A READ with a bad lkey gives LOC_PROT_ERR."},
     {.opcode = IBV_WR_RDMA_READ, .length = 64, .twist = Twist::kBadLkey},
     {.requester = {IBV_WC_LOC_PROT_ERR}}},
    {"RnrRetryExhausted",
     {"Linux: rxe_completer", "Running out of RNR retries fails only the requester."},
     {.opcode = IBV_WR_SEND, .length = 64, .receive = false},
     {.requester = {IBV_WC_RNR_RETRY_EXC_ERR}}},
    {"RetryExhausted",
     {"Linux: rxe_completer", "A peer in INIT does not answer, so the retries run out."},
     {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kPeerNotReady},
     {.requester = {IBV_WC_RETRY_EXC_ERR}, .responder = IBV_QPS_INIT}},
  };
  // clang-format on
}

class Exchange {
 public:
  explicit Exchange(const Row& row);

  void ExpectOutcome();
  void ExpectEvent() const;

 private:
  Options ClientOptions() const {
    // ibv_wr_* lets a misaligned atomic through to the responder, with every provider.
    Options options = {.api = subject.Has(Ability::kWrApi) ? Api::kWr : Api::kPostSend};
    if (given_.twist != Twist::kLateReceive) options.rnr_retry = 1;
    if (given_.twist == Twist::kPeerNotReady) {
      options.timeout = 10;
      options.retry_count = 1;
    }
    return options;
  }

  Request MakeRequest(const Slice& source, const Slice& target) const {
    const Slice local = source.Part(0, given_.length);
    const Slice remote = target.Part(given_.offset, given_.length);
    return {.opcode = given_.opcode,
            .local = {given_.twist == Twist::kBadLkey ? local.WithBadKey() : local},
            .remote = given_.twist == Twist::kBadRkey ? remote.WithBadKey() : remote,
            .immediate = 0xdeadbeef,
            .operand = given_.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 5
                       : given_.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? kUntouched
                                                                    : kValue,
            .swap = kValue,
            .placement = given_.placement,
            .level = given_.level};
  }

  void ExpectCompletion(const Endpoint& endpoint, const Seen& expected) const {
    const ibv_wc completion = endpoint.NextCompletion();
    ASSERT_THAT(completion, HasStatus(expected.status));
    if (expected.status != IBV_WC_SUCCESS) return;  // The other fields mean nothing then.
    const bool has_length = expected.opcode != IBV_WC_SEND && expected.opcode != IBV_WC_RDMA_WRITE;
    EXPECT_THAT(completion, has_length ? Succeeded(expected.opcode, given_.length)
                                       : Succeeded(expected.opcode));
    EXPECT_EQ(completion.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV), expected.flags);
  }

  const Given given_;
  const Outcome outcome_;
  Endpoint client_{ClientOptions()};
  Endpoint server_{{.access = given_.qp}};
  const Region source_ = client_.Register(kSize);
  const Region target_ = server_.Register(
      kSize, given_.mr.value_or(given_.opcode == IBV_WR_FLUSH ? kGlobal : kReadWrite));
  const Region inbox_ = server_.Register(given_.twist == Twist::kSmallReceive ? 16 : kSize);
};

Exchange::Exchange(const Row& row) : given_(row.given), outcome_(row.outcome) {
  source_.SetWord(kSource);
  target_.SetWord(kUntouched);
  client_.Connect(server_.address());
  if (given_.twist == Twist::kPeerNotReady) {
    server_.Modify(server_.ToInit());
  } else {
    server_.Connect(client_.address());
  }
  if (given_.receive) server_.Receive(inbox_);

  client_.Post(MakeRequest(source_, target_));
  if (given_.twist == Twist::kLateReceive) {
    WaitForRetries();
    server_.Receive(inbox_);
  }
}

void Exchange::ExpectOutcome() {
  ExpectCompletion(client_, outcome_.requester);
  if (outcome_.receive) ExpectCompletion(server_, *outcome_.receive);
  if (subject.Has(Ability::kQueryQp)) {
    const bool succeeded = outcome_.requester.status == IBV_WC_SUCCESS;
    EXPECT_TRUE(client_.Reaches(succeeded ? IBV_QPS_RTS : IBV_QPS_ERR));
    EXPECT_TRUE(server_.Reaches(outcome_.responder));
  }
  EXPECT_EQ(target_.Word(), outcome_.first_word);
  EXPECT_FALSE(server_.HasCompletion());
  EXPECT_FALSE(client_.device().HasEvent());
  EXPECT_TRUE(outcome_.event || !server_.device().HasEvent());
}

void Exchange::ExpectEvent() const {
  EXPECT_THAT(server_.device().NextEvent(), IsEvent(outcome_.event.value(), server_));
  EXPECT_FALSE(server_.device().HasEvent());
}

[[maybe_unused]] const bool kRowsAdded = [] {
  for (const Row& row : Rows()) {
    AddCase("BothEndsSee", row.name, row.rule, [row] { Exchange(row).ExpectOutcome(); });
    if (!row.outcome.event) continue;
    // A case of its own, so that a device without these events still has the rest checked.
    AddCase("ResponderIsTold", row.name,
            {"IBTA: affiliated asynchronous errors",
             "A responder that refuses a request raises QP_ACCESS_ERR or QP_REQ_ERR, once."},
            [row] { Exchange(row).ExpectEvent(); });
  }
  return true;
}();

}  // namespace
}  // namespace urxe::conform
