// One request for each row, and all that both ends see of it. The rows were recorded between two
// Linux 6.12 Soft-RoCE devices; the comments say where that driver departs from the specification.
#include <optional>
#include <ostream>
#include <vector>

#include "tests/support/harness.h"

namespace urxe::test {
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
  int mr = kGlobal;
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
  std::optional<ibv_event_type> event;  // The responder's. Soft-RoCE raises none.
  ibv_qp_state responder = IBV_QPS_RTS;
  uint64_t first_word = kUntouched;
};

struct Case {
  const char* name;
  Given given;
  Outcome outcome;
};

void PrintTo(const Case& row, std::ostream* out) { *out << row.name; }

Outcome Done(ibv_wc_opcode opcode, uint64_t first_word = kUntouched) {
  return {.requester = {IBV_WC_SUCCESS, opcode}, .first_word = first_word};
}

// Soft-RoCE also sets IBV_WC_GRH on the receive.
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

std::vector<Case> Cases() {
  constexpr ibv_wr_opcode kFlush = IBV_WR_FLUSH;
  constexpr ibv_wr_opcode kAtomicWrite = IBV_WR_ATOMIC_WRITE;
  const Outcome flushed = Done(IBV_WC_FLUSH);
  // clang-format off
  return {
    {"rc_send", {IBV_WR_SEND, 61}, Received(IBV_WC_SEND)},
    {"rc_send_multi", {IBV_WR_SEND, 2501}, Received(IBV_WC_SEND)},
    {"rc_send_imm", {IBV_WR_SEND_WITH_IMM, 64}, Received(IBV_WC_SEND, IBV_WC_WITH_IMM)},
    {"rc_write_multi", {IBV_WR_RDMA_WRITE, 3501}, Done(IBV_WC_RDMA_WRITE, kSource)},
    {"rc_write_imm", {IBV_WR_RDMA_WRITE_WITH_IMM, 64},
     Received(IBV_WC_RDMA_WRITE, IBV_WC_WITH_IMM)},
    {"rc_read_multi", {IBV_WR_RDMA_READ, 3501}, Done(IBV_WC_RDMA_READ)},
    {"rc_fetch_add", {IBV_WR_ATOMIC_FETCH_AND_ADD}, Done(IBV_WC_FETCH_ADD, kUntouched + 5)},
    {"rc_cmp_swap", {IBV_WR_ATOMIC_CMP_AND_SWP}, Done(IBV_WC_COMP_SWAP, kValue)},
    {"rc_atomic_write", {kAtomicWrite}, Done(IBV_WC_ATOMIC_WRITE, kValue)},
    {"rc_flush_global_range", {kFlush, 256, 64}, flushed},
    {"rc_flush_global_mr", {kFlush, 256, 64, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR}, flushed},
    {"rc_nak_remote_access",
     {.opcode = IBV_WR_RDMA_WRITE, .length = 64, .twist = Twist::kBadRkey}, AccessError()},
    {"rc_rnr_then_ok",
     {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kLateReceive, .receive = false},
     Received(IBV_WC_SEND)},

    // Soft-RoCE needs persistent memory for these.
    {"pmem_flush_persistent_range",
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE, kPersistent}, flushed},
    {"pmem_flush_persistent_mr",
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_MR, kPersistent}, flushed},
    {"pmem_flush_placement3", {kFlush, 256, 64, kBoth, IBV_FLUSH_RANGE, kPersistent}, flushed},
    {"pmem_flush_persistent_zero_len",
     {kFlush, 0, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE, kPersistent}, flushed},

    {"flush_global_mr_lacks_flag",
     {.opcode = kFlush, .length = 256, .mr = kReadWrite}, AccessError()},
    {"flush_global_qp_lacks_flag",
     {.opcode = kFlush, .length = 256, .qp = kRemoteAccess}, InvalidRequest()},
    {"flush_global_mr_lacks_remote_rw",
     {.opcode = kFlush, .length = 256, .mr = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_FLUSH_GLOBAL},
     flushed},
    {"flush_persistent_range_mr_lacks_flag",
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT}, AccessError()},
    {"flush_persistent_mr_mr_lacks_flag",
     {kFlush, 256, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_MR}, AccessError()},
    {"flush_range_out_of_range", {kFlush, 256, kSize - 8}, AccessError()},
    {"flush_mr_out_of_range",
     {kFlush, 256, kSize + kPage, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR}, flushed},
    {"flush_bad_rkey", {.opcode = kFlush, .length = 256, .twist = Twist::kBadRkey}, AccessError()},
    {"flush_zero_len", {kFlush, 0}, flushed},
    {"flush_zero_len_whole_mr", {kFlush, 0, 0, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR}, flushed},
    {"flush_zero_len_bad_rkey",
     {.opcode = kFlush, .length = 0, .twist = Twist::kBadRkey}, AccessError()},
    {"flush_placement0", {.opcode = kFlush, .length = 256, .placement = 0}, flushed},
    {"flush_placement0_mr_lacks_flag",
     {.opcode = kFlush, .length = 256, .placement = 0, .mr = kReadWrite}, flushed},
    {"flush_placement3_mr_global_only",
     {.opcode = kFlush, .length = 256, .placement = kBoth}, AccessError()},
    {"flush_placement3_mr_lacks_flag",
     {.opcode = kFlush, .length = 256, .placement = kBoth, .mr = kReadWrite}, AccessError()},

    {"atomic_write_misaligned", {.opcode = kAtomicWrite, .offset = 4}, InvalidRequest()},
    {"atomic_write_mr_lacks_remote_write",
     {.opcode = kAtomicWrite, .mr = kGlobal & ~IBV_ACCESS_REMOTE_WRITE}, AccessError()},
    {"atomic_write_mr_lacks_remote_atomic",
     {.opcode = kAtomicWrite, .mr = kGlobal & ~IBV_ACCESS_REMOTE_ATOMIC},
     Done(IBV_WC_ATOMIC_WRITE, kValue)},
    {"atomic_write_qp_lacks_remote_write",
     {.opcode = kAtomicWrite, .qp = kRemoteAccess & ~IBV_ACCESS_REMOTE_WRITE}, InvalidRequest()},
    {"atomic_write_bad_rkey", {.opcode = kAtomicWrite, .twist = Twist::kBadRkey}, AccessError()},
    {"atomic_write_out_of_range", {.opcode = kAtomicWrite, .offset = kSize}, AccessError()},
    {"atomic_write_misaligned_no_recv_posted",
     {.opcode = kAtomicWrite, .offset = 4, .receive = false}, InvalidRequest(false)},

    {"fetch_add_misaligned",
     {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .offset = 4}, InvalidRequest()},
    {"write_bad_rkey_no_recv_posted",
     {.opcode = IBV_WR_RDMA_WRITE, .length = 64, .twist = Twist::kBadRkey, .receive = false},
     AccessError(false)},
    {"write_zero_len_bad_rkey",
     {.opcode = IBV_WR_RDMA_WRITE, .length = 0, .twist = Twist::kBadRkey}, Done(IBV_WC_RDMA_WRITE)},
    {"read_zero_len_bad_rkey",
     {.opcode = IBV_WR_RDMA_READ, .length = 0, .twist = Twist::kBadRkey}, Done(IBV_WC_RDMA_READ)},
    // Soft-RoCE gives REM_OP_ERR and LOC_QP_OP_ERR.
    {"recv_too_small", {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kSmallReceive},
     {.requester = {IBV_WC_REM_INV_REQ_ERR}, .receive = Seen{IBV_WC_LOC_LEN_ERR},
      .responder = IBV_QPS_ERR}},
    // Soft-RoCE gives WR_FLUSH_ERR.
    {"send_bad_lkey", {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kBadLkey},
     {.requester = {IBV_WC_LOC_PROT_ERR}}},
    {"read_bad_lkey", {.opcode = IBV_WR_RDMA_READ, .length = 64, .twist = Twist::kBadLkey},
     {.requester = {IBV_WC_LOC_PROT_ERR}}},
    {"rnr_retry_exhausted", {.opcode = IBV_WR_SEND, .length = 64, .receive = false},
     {.requester = {IBV_WC_RNR_RETRY_EXC_ERR}}},
    {"retry_exhausted", {.opcode = IBV_WR_SEND, .length = 64, .twist = Twist::kPeerNotReady},
     {.requester = {IBV_WC_RETRY_EXC_ERR}, .responder = IBV_QPS_INIT}},
  };
  // clang-format on
}

class EdgeCaseTest : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    if (given_.opcode == IBV_WR_FLUSH) {
      SKIP_WITHOUT_FLUSH();
    }
  }

  Options ClientOptions() const {
    // ibv_wr_* lets a misaligned atomic through to the responder, with every provider.
    Options options = {.api = Api::kWr};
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
    EXPECT_THAT(completion, Succeeded(expected.opcode, given_.length));
    EXPECT_EQ(completion.wc_flags, expected.flags);
  }

  const Given& given_ = GetParam().given;
  const Outcome& outcome_ = GetParam().outcome;
};

INSTANTIATE_TEST_SUITE_P(, EdgeCaseTest, testing::ValuesIn(Cases()),
                         [](const auto& test) { return test.param.name; });

TEST_P(EdgeCaseTest, BothEndsSee) {
  Endpoint client(ClientOptions());
  Endpoint server({.access = given_.qp});
  const Region source = client.Register(kSize);
  const Region target = server.Register(kSize, given_.mr);
  const Region inbox = server.Register(given_.twist == Twist::kSmallReceive ? 16 : kSize);
  source.SetWord(kSource);
  target.SetWord(kUntouched);
  client.Connect(server.address());
  if (given_.twist == Twist::kPeerNotReady) {
    server.Modify(server.ToInit());
  } else {
    server.Connect(client.address());
  }
  if (given_.receive) server.Receive(inbox);
  const uint64_t rnr_naks = client.device().Counter("rcvd_rnr_err");

  client.Post(MakeRequest(source, target));
  if (given_.twist == Twist::kLateReceive) {
    ASSERT_TRUE(client.device().CounterReaches("rcvd_rnr_err", rnr_naks + 1));
    server.Receive(inbox);
  }

  ExpectCompletion(client, outcome_.requester);
  EXPECT_TRUE(
      client.Reaches(outcome_.requester.status == IBV_WC_SUCCESS ? IBV_QPS_RTS : IBV_QPS_ERR));
  EXPECT_TRUE(server.Reaches(outcome_.responder));
  EXPECT_EQ(target.Word(), outcome_.first_word);
  if (outcome_.receive) ExpectCompletion(server, *outcome_.receive);
  EXPECT_FALSE(server.HasCompletion());
  EXPECT_FALSE(client.device().HasEvent());
  if (outcome_.event) {
    EXPECT_THAT(server.device().NextEvent(), IsEvent(*outcome_.event, server));
  }
  EXPECT_FALSE(server.device().HasEvent());
}

}  // namespace
}  // namespace urxe::test
