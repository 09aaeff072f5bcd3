// Malformed uverbs commands and work queue entries. The errnos are those of Linux 6.12.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <rdma/ib_user_verbs.h>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

template <typename Body>
struct Command {
  ib_uverbs_cmd_hdr header;
  Body body;
};

template <typename Body>
struct ExtendedCommand {
  ib_uverbs_cmd_hdr header;
  ib_uverbs_ex_cmd_hdr extension;
  Body body;
};

// In C++ the kernel's structs that end in an array cannot be members, hence these copies.
struct AllocPd {
  uint64_t response;
};

struct Doorbell {
  uint64_t response;
  uint32_t qp;
  uint32_t wr_count;
  uint32_t sge_count;
  uint32_t wqe_size;
};

class CommandTest : public testing::Test {
 protected:
  void TearDown() override {
    auto [client, server] = ConnectedPair({.pd = pd_});
    client.Post({IBV_WR_RDMA_WRITE});
    EXPECT_THAT(client.NextCompletion(), Succeeded()) << "the context no longer works";
  }

  int ErrorOf(const void* command, size_t size) const {
    return write(pd_.device().get()->cmd_fd, command, size) < 0 ? errno : 0;
  }

  template <typename T>
  int ErrorOf(const T& command) const {
    return ErrorOf(&command, sizeof(command));
  }

  template <typename Body>
  static Command<Body> Make(uint32_t number, const Body& body, uint16_t response_bytes = 0) {
    return {{number, sizeof(Command<Body>) / 4, static_cast<uint16_t>(response_bytes / 4)}, body};
  }

  Command<AllocPd> ValidCommand() const {
    return Make(IB_USER_VERBS_CMD_ALLOC_PD, AllocPd{response_}, sizeof(ib_uverbs_alloc_pd_resp));
  }

  ExtendedCommand<ib_uverbs_ex_query_device> ValidExtendedCommand() const {
    return {.header = {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, 1,
                       sizeof(ib_uverbs_ex_query_device_resp) / 8},
            .extension = {.response = response_}};
  }

  const Pd pd_;
  const Mapping page_{kPage};
  const uint64_t response_ = AddressOf(page_.data());
};

TEST_F(CommandTest, TheSizeMustMatchTheHeader) {
  const auto command = ValidCommand();

  EXPECT_EQ(ErrorOf(command), 0);
  for (const size_t size : {0, 4, 8, 12}) EXPECT_EQ(ErrorOf(&command, size), EINVAL) << size;
}

TEST_F(CommandTest, TheBodyAndTheResponseNeedRoom) {
  auto short_body = ValidCommand();
  short_body.header.in_words = 3;
  auto short_response = ValidCommand();
  short_response.header.out_words = 0;

  EXPECT_EQ(ErrorOf(&short_body, 12), ENOSPC);
  EXPECT_EQ(ErrorOf(short_response), ENOSPC);
}

TEST_F(CommandTest, UnknownNumbersAndFlags) {
  EXPECT_EQ(ErrorOf(Make(0xfe, AllocPd{})), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(Make(IB_USER_VERBS_CMD_FLAG_EXTENDED | 0xfe, AllocPd{})), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(Make(0x100 | IB_USER_VERBS_CMD_ALLOC_PD, AllocPd{response_}, 4)), EINVAL);
}

TEST_F(CommandTest, BadPointersAreEfault) {
  page_.Protect(PROT_NONE);

  EXPECT_EQ(ErrorOf(page_.data(), 16), EFAULT);
  EXPECT_EQ(ErrorOf(ValidCommand()), EFAULT);
  EXPECT_EQ(ErrorOf(ValidExtendedCommand()), EFAULT);
}

TEST_F(CommandTest, AResponseStaysWithinItsRoom) {
  memset(page_.data(), 0xff, kPage);
  auto command = ValidExtendedCommand();
  command.header.out_words = offsetof(ib_uverbs_ex_query_device_resp, odp_caps) / 8;

  ASSERT_EQ(ErrorOf(command), 0);

  const size_t room = command.header.out_words * 8;
  EXPECT_THAT(std::vector(page_.data() + room, page_.data() + kPage), testing::Each(0xff));
}

TEST_F(CommandTest, AnExtendedCommandIsCheckedToo) {
  const auto valid = ValidExtendedCommand();
  auto reserved = valid;
  reserved.extension.cmd_hdr_reserved = 1;
  auto no_response = valid;
  no_response.extension.response = 0;
  auto wrong_size = valid;
  wrong_size.extension.provider_in_words = 1;
  auto unknown_mask = valid;
  unknown_mask.body.comp_mask = 1;

  EXPECT_EQ(ErrorOf(valid), 0);
  EXPECT_EQ(ErrorOf(&valid, 16), EINVAL);
  EXPECT_EQ(ErrorOf(reserved), EINVAL);
  EXPECT_EQ(ErrorOf(no_response), EINVAL);
  EXPECT_EQ(ErrorOf(wrong_size), EINVAL);
  EXPECT_EQ(ErrorOf(unknown_mask), EINVAL);
}

TEST_F(CommandTest, AContextIsMadeOnce) {
  EXPECT_EQ(ErrorOf(Make(IB_USER_VERBS_CMD_GET_CONTEXT, AllocPd{response_}, 8)), EINVAL);
}

TEST_F(CommandTest, HandlesMustExistAndBeOfTheRightKind) {
  constexpr uint32_t kUnknown = 0x7654321;
  const Cq cq(pd_.device(), 1);

  EXPECT_EQ(ErrorOf(Make(IB_USER_VERBS_CMD_DEALLOC_PD, kUnknown)), ENOENT);
  EXPECT_EQ(ErrorOf(Make(IB_USER_VERBS_CMD_DEALLOC_PD, cq.get()->handle)), EINVAL);
  EXPECT_EQ(ErrorOf(Make(IB_USER_VERBS_CMD_DEREG_MR, pd_.get()->handle)), EINVAL);
  EXPECT_EQ(
      ErrorOf(Make(IB_USER_VERBS_CMD_DESTROY_QP, ib_uverbs_destroy_qp{response_, kUnknown}, 4)),
      ENOENT);
  EXPECT_EQ(ErrorOf(Make(IB_USER_VERBS_CMD_POST_SEND, Doorbell{response_, kUnknown, 0, 0, 128}, 4)),
            ENOENT);
}

// The rxe driver's send ring, written out here so that a slip in kabi/ cannot hide itself.
struct SendEntry {
  uint64_t id;
  uint32_t reserved;
  uint32_t opcode;
  uint32_t flags;
  uint8_t unused[164];
  uint32_t length;
  uint32_t remaining;
  uint32_t current_sge;
  uint32_t sge_count;
  uint32_t sge_offset;
  uint32_t padding;
  ibv_sge sge;
};
static_assert(offsetof(SendEntry, sge) == 208);

struct SendRing {
  alignas(128) uint32_t log2_entry_size;
  uint32_t index_mask;
  alignas(128) std::atomic<uint32_t> producer;
  alignas(128) std::atomic<uint32_t> consumer;
  alignas(128) SendEntry first;
};

// The ring, among the shared mappings, whose first entry has this id.
SendRing& FindRing(uint64_t id) {
  std::istringstream maps(ReadFile("/proc/self/maps"));
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == std::string::npos) continue;
    const uintptr_t end = std::stoul(line.substr(line.find('-') + 1), nullptr, 16);
    for (uintptr_t page = std::stoul(line, nullptr, 16); page < end; page += kPage) {
      auto* ring = reinterpret_cast<SendRing*>(page);
      if (ring->first.id == id) return *ring;
    }
  }
  throw std::runtime_error("no such ring is mapped");
}

// A connection whose next WRITE is in the ring, where a test can damage it.
class TamperedQueue {
 public:
  static constexpr size_t kSize = 64;

  TamperedQueue() {
    constexpr uint64_t kMark = 0x7a3d'91c4'5be2'068f;
    pair_.client.Post({IBV_WR_RDMA_WRITE, {source_}, target_, kMark, /*flags=*/0});
    ring_ = &FindRing(kMark);
    Check(Eventually([&] { return ring_->consumer == 1; }), "waiting for the first WRITE");
    memcpy(&entry(), &ring_->first, sizeof(SendEntry));
    entry().flags = IBV_SEND_SIGNALED;
    entry().remaining = kSize;
    entry().current_sge = entry().sge_offset = 0;
  }

  SendRing& ring() { return *ring_; }
  SendEntry& entry() {
    return *reinterpret_cast<SendEntry*>(reinterpret_cast<char*>(&ring_->first) +
                                         (size_t{1} << ring_->log2_entry_size));
  }

  // Returns whether the request succeeded.
  bool Submit(uint32_t producer = 2) {
    ring_->producer = producer;
    uint32_t response = 0;
    const Command<Doorbell> doorbell = {
        {IB_USER_VERBS_CMD_POST_SEND, sizeof(doorbell) / 4, 1},
        {AddressOf(&response), pair_.client.qp()->handle, 0, 0, sizeof(ibv_send_wr)}};
    return write(pair_.client.device().get()->cmd_fd, &doorbell, sizeof(doorbell)) > 0 &&
           pair_.client.NextCompletion().status == IBV_WC_SUCCESS;
  }

  bool StayedInsideTheRegions() const {
    return source_.Part(kSize, kPage - kSize).IsZero() &&
           target_.Part(kSize, kPage - kSize).IsZero();
  }

 private:
  // With no spare entry in the ring, the consumer starts at 0.
  Pair pair_ = ConnectedPair({.capacity = {15, 15, 4, 4, 64}, .rnr_retry = 0});
  Region source_ = pair_.client.RegisterFilled(kSize);
  Region target_ = pair_.server.Register(kSize);
  SendRing* ring_ = nullptr;
};

class RingTest : public testing::Test {
 protected:
  void SetUp() override { SKIP_IF(!IsStockProvider(), "only the rxe provider posts to a ring"); }
};

TEST_F(RingTest, AnIntactEntrySucceeds) { EXPECT_TRUE(TamperedQueue().Submit()); }

TEST_F(RingTest, AMalformedEntryFails) {
  const std::vector<std::function<void(SendEntry&)>> damages = {
      [](SendEntry& entry) { entry.opcode = 0x7fff'ffff; },
      [](SendEntry& entry) { entry.opcode = IBV_WR_TSO; },
      [](SendEntry& entry) { entry.sge_count = UINT32_MAX; },
      [](SendEntry& entry) { entry.sge.addr = UINT64_MAX - 7; },
      [](SendEntry& entry) { entry.length = entry.remaining = entry.sge.length = UINT32_MAX; },
      [](SendEntry& entry) {
        entry.flags |= IBV_SEND_INLINE;
        entry.length = entry.remaining = 1 << 30;
      },
  };
  for (size_t i = 0; i < damages.size(); ++i) {
    TamperedQueue queue;
    damages[i](queue.entry());

    EXPECT_FALSE(queue.Submit()) << "damage " << i;
    EXPECT_TRUE(queue.StayedInsideTheRegions()) << "damage " << i;
  }
}

TEST_F(RingTest, TheGeometryInTheRingIsNotTrusted) {
  TamperedQueue queue;
  const uint32_t slots = queue.ring().index_mask + 1;
  queue.ring().index_mask = UINT32_MAX;
  queue.ring().log2_entry_size = 31;

  EXPECT_TRUE(queue.Submit(2 + 1000 * slots));
}

TEST_F(RingTest, RandomLengthsAndCursorsStayInsideTheRegions) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    TamperedQueue queue;
    SendEntry& entry = queue.entry();
    entry.opcode = random() % (IBV_WR_ATOMIC_WRITE + 1);
    for (uint32_t* field : {&entry.length, &entry.remaining, &entry.current_sge, &entry.sge_count,
                            &entry.sge_offset, &entry.sge.length}) {
      if (random() % 3 == 0) *field = static_cast<uint32_t>(random()) >> (random() % 32);
    }

    queue.Submit();

    ASSERT_TRUE(queue.StayedInsideTheRegions()) << "round " << round;
  }
}

TEST(RequestTest, AnOpcodeThatRcLacksFails) {
  for (const int opcode : {int{IBV_WR_TSO}, 13}) {
    auto [client, server] = ConnectedPair();

    if (client.TryPost({{static_cast<ibv_wr_opcode>(opcode)}}) == 0) {
      EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
    } else {
      EXPECT_EQ(client.State(), IBV_QPS_RTS);
    }
  }
}

TEST(RequestTest, PostSendCannotExpressFlushOrAtomicWrite) {
  SKIP_IF(IsStockProvider(), "the rxe provider passes them on without their operands");
  auto [client, server] = ConnectedPair();
  for (const ibv_wr_opcode opcode : {IBV_WR_FLUSH, IBV_WR_ATOMIC_WRITE}) {
    ibv_send_wr request = {.opcode = opcode};
    ibv_send_wr* refused = nullptr;

    EXPECT_EQ(ibv_post_send(client.qp(), &request, &refused), EINVAL);
    EXPECT_EQ(refused, &request);
  }
}

TEST(RequestTest, ANegativeSgeCountIsInvalid) {
  SKIP_IF(IsStockProvider(), "the rxe provider does not check it");
  auto [client, server] = ConnectedPair();
  ibv_send_wr send = {.num_sge = -1, .opcode = IBV_WR_SEND};
  ibv_recv_wr receive = {.num_sge = -1};
  ibv_send_wr* refused_send = nullptr;
  ibv_recv_wr* refused_receive = nullptr;

  EXPECT_EQ(ibv_post_send(client.qp(), &send, &refused_send), EINVAL);
  EXPECT_EQ(ibv_post_recv(client.qp(), &receive, &refused_receive), EINVAL);
}

}  // namespace
}  // namespace urxe::test
