// Requests that succeed, each through ibv_post_send and through ibv_wr_*.
#include <arpa/inet.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

constexpr uint32_t kImmediate = 0xdeadbeef;

// Every opcode that carries a message.
class MessageTest : public testing::TestWithParam<std::tuple<ibv_wr_opcode, Api>> {
 protected:
  // Moves the bytes of `local` to `remote`, or back for a READ, and checks the completions.
  void Transfer(Pair& pair, const std::vector<Slice>& local, const Slice& remote,
                unsigned flags = 0) const {
    if (is_send_) pair.server.Receive(remote, 2);
    if (opcode_ == IBV_WR_RDMA_WRITE_WITH_IMM) {
      ASSERT_EQ(pair.server.TryReceive({}, 2), 0);
    }

    pair.client.Post({opcode_, local, remote, 1, IBV_SEND_SIGNALED | flags, kImmediate});

    const ibv_wc sent = pair.client.NextCompletion();
    ASSERT_THAT(sent, Completes(1));
    EXPECT_EQ(sent.qp_num, pair.client.qp()->qp_num);
    if (is_read_) {
      EXPECT_THAT(sent, Succeeded(IBV_WC_RDMA_READ, remote.size));
    } else {
      EXPECT_EQ(sent.opcode, is_send_ ? IBV_WC_SEND : IBV_WC_RDMA_WRITE);
    }
    if (is_send_ || has_immediate_) CheckReceive(pair.server, remote.size);
    EXPECT_FALSE(pair.server.HasCompletion());
  }

  // Moves a message between the middles of two regions, whose edges must stay as they were.
  void CheckMessage(Pair& pair, size_t size) const {
    SCOPED_TRACE(std::to_string(size) + " bytes");
    constexpr size_t kEdge = 13;
    const Region local = pair.client.Register(size + 2 * kEdge);
    const Region remote = pair.server.Register(size + 2 * kEdge);
    (is_read_ ? remote : local).Fill(size);

    Transfer(pair, {local.Part(kEdge, size)}, remote.Part(kEdge, size));

    const Region& destination = is_read_ ? local : remote;
    EXPECT_TRUE(SameBytes(remote.Part(kEdge, size), local.Part(kEdge, size)));
    EXPECT_TRUE(destination.Part(0, kEdge).IsZero());
    EXPECT_TRUE(destination.Part(kEdge + size, kEdge).IsZero());
  }

  void CheckReceive(const Endpoint& server, size_t size) const {
    const ibv_wc received = server.NextCompletion();
    EXPECT_THAT(received, Completes(2));
    EXPECT_THAT(received, Succeeded(is_send_ ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM, size));
    EXPECT_EQ(received.qp_num, server.qp()->qp_num);
    EXPECT_EQ((received.wc_flags & IBV_WC_WITH_IMM) != 0, has_immediate_);
    if (has_immediate_) {
      EXPECT_EQ(ntohl(received.imm_data), kImmediate);
    }
  }

  const ibv_wr_opcode opcode_ = std::get<0>(GetParam());
  const Api api_ = std::get<1>(GetParam());
  const bool is_read_ = opcode_ == IBV_WR_RDMA_READ;
  const bool is_send_ = opcode_ == IBV_WR_SEND || opcode_ == IBV_WR_SEND_WITH_IMM;
  const bool has_immediate_ =
      opcode_ == IBV_WR_SEND_WITH_IMM || opcode_ == IBV_WR_RDMA_WRITE_WITH_IMM;
};

// Those that may be inline.
class OutboundTest : public MessageTest {};

std::string MessageName(const testing::TestParamInfo<MessageTest::ParamType>& test) {
  return std::string(NameOf(std::get<0>(test.param))) + "_" + NameOf(std::get<1>(test.param));
}

auto WithBothApis(const std::vector<ibv_wr_opcode>& opcodes) {
  return testing::Combine(testing::ValuesIn(opcodes), testing::Values(Api::kPostSend, Api::kWr));
}

INSTANTIATE_TEST_SUITE_P(, MessageTest,
                         WithBothApis({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
                                       IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ}),
                         MessageName);
INSTANTIATE_TEST_SUITE_P(, OutboundTest,
                         WithBothApis({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
                                       IBV_WR_RDMA_WRITE_WITH_IMM}),
                         MessageName);

CASE_P(MessageTest, EverySizeAroundEveryMtu, "IBTA: segmentation and reassembly",
       "A message arrives whole and touches no other byte, whatever its size and the MTU.") {
  const int largest = Device().Port().active_mtu;
  for (int mtu = IBV_MTU_256; mtu <= largest; ++mtu) {
    const size_t packet = size_t{128} << mtu;
    SCOPED_TRACE("MTU " + std::to_string(packet));
    Pair pair = ConnectedPair({.api = api_, .mtu = static_cast<ibv_mtu>(mtu)});
    for (const size_t size : {1, 2, 3, 4}) CheckMessage(pair, size);
    for (const size_t packets : {1, 2, 3, 65}) {
      for (const int excess : {-1, 0, 1}) CheckMessage(pair, packets * packet + excess);
    }
  }
}

CASE_P(MessageTest, NoBytes, "IBTA: messages of zero length",
       "A message may be empty, with or without an SGE.") {
  Pair pair = ConnectedPair({.api = api_});
  const Region remote = pair.server.Register(kPage);

  Transfer(pair, {}, remote.Part(0, 0));
  CheckMessage(pair, 0);
}

CASE_P(MessageTest, Megabytes, "ibv_query_port(3)",
       "A message of up to max_msg_sz bytes arrives whole.") {
  const size_t size = std::min<size_t>(4 * kMiB + 1, Device().Port().max_msg_sz);
  Pair pair = ConnectedPair({.api = api_});

  CheckMessage(pair, size);
}

CASE_P(MessageTest, ThePsnWrapsAnywhereInAMessage, "IBTA: packet sequence numbers",
       "PSNs count modulo 2^24.") {
  for (uint32_t before_wrap = 1; before_wrap <= 5; ++before_wrap) {
    Pair pair = ConnectedPair({.api = api_, .first_psn = (1 << 24) - before_wrap});
    CheckMessage(pair, 4000);
    CheckMessage(pair, 4000);
  }
}

CASE_P(MessageTest, SgesOfSeveralRegionsFormOneMessage, "ibv_post_send(3)",
       "The SGEs of a request form one message, in their order.") {
  NeedsSges(4);
  if (is_read_ && Device().Limits().max_sge_rd < 4) Skip("the device has too few SGEs");
  Pair pair = ConnectedPair({.api = api_});
  const Region first = pair.client.RegisterFilled(kPage);
  const Region second = pair.client.RegisterFilled(kPage);
  const Region remote = pair.server.RegisterFilled(1 + 2500 + 1023);

  Transfer(pair, {first.Part(4000, 1), second.Part(7, 2500), first.Part(0, 0), first.Part(3, 1023)},
           remote);

  EXPECT_TRUE(SameBytes(remote.Part(0, 1), first.Part(4000, 1)));
  EXPECT_TRUE(SameBytes(remote.Part(1, 2500), second.Part(7, 2500)));
  EXPECT_TRUE(SameBytes(remote.Part(2501, 1023), first.Part(3, 1023)));
}

CASE_P(MessageTest, AsManySgesAsTheDeviceAllows, "ibv_query_device(3)",
       "A request may have max_sge SGEs, and a READ max_sge_rd.") {
  const ibv_device_attr limits = Device().Limits();
  const uint32_t count = is_read_ ? limits.max_sge_rd : limits.max_sge;
  Pair pair = ConnectedPair({.api = api_, .capacity = {1, 1, count, 1}});
  const Region local = pair.client.RegisterFilled(count * 100);
  const Region remote = pair.server.RegisterFilled(count * 100);
  std::vector<Slice> reversed(count);
  for (size_t i = 0; i < count; ++i) reversed[i] = local.Part((count - 1 - i) * 100, 100);

  Transfer(pair, reversed, remote);

  for (size_t i = 0; i < count; ++i) EXPECT_TRUE(SameBytes(remote.Part(i * 100, 100), reversed[i]));
}

CASE_P(MessageTest, RegionsAreAddressedByTheirIova, "ibv_reg_mr(3)",
       "Both keys of an MR address it by its IOVA.") {
  Pair pair = ConnectedPair({.api = api_});
  const Region local(pair.client.pd(), Mapping(3 * kPage), kReadWrite, 0);
  const Region remote(pair.server.pd(), Mapping(3 * kPage), kReadWrite, 0xffff'0000'0000'1000);
  local.Fill(1);
  remote.Fill(2);

  Transfer(pair, {local.Part(100, 2 * kPage)}, remote.Part(200, 2 * kPage));

  EXPECT_TRUE(SameBytes(remote.Part(200, 2 * kPage), local.Part(100, 2 * kPage)));
}

CASE_P(OutboundTest, InlineDataNeedsNoKey, "ibv_post_send(3)",
       "The lkey of inline data is not checked.") {
  Pair pair = ConnectedPair({.api = api_});
  for (const size_t size : {1U, pair.client.capacity().max_inline_data}) {
    const Region source = pair.client.RegisterFilled(size);
    const Region target = pair.server.Register(size);

    Transfer(pair, {source.WithBadKey()}, target, IBV_SEND_INLINE);

    EXPECT_TRUE(SameBytes(target, source));
  }
}

CASE_P(OutboundTest, InlineDataIsGathered, "ibv_wr_post(3)",
       "Inline data may be gathered from several buffers.") {
  NeedsSges(2);
  Pair pair = ConnectedPair({.api = api_});
  const Region source = pair.client.RegisterFilled(kPage);
  const Region target = pair.server.Register(30);

  Transfer(pair, {source.Part(100, 7), source.Part(0, 23)}, target, IBV_SEND_INLINE);

  EXPECT_TRUE(SameBytes(target.Part(0, 7), source.Part(100, 7)));
  EXPECT_TRUE(SameBytes(target.Part(7, 23), source.Part(0, 23)));
}

class RequestTest : public testing::TestWithParam<Api> {
 protected:
  Pair pair_ = ConnectedPair({.api = GetParam()});
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const Region local_ = client_.Register(16 * kPage);
  const Region remote_ = server_.Register(16 * kPage);
};

INSTANTIATE_TEST_SUITE_P(, RequestTest, testing::Values(Api::kPostSend, Api::kWr), ApiName);

CASE_P(RequestTest, FetchAddReturnsTheOldValueAndWraps, "Linux: rxe_mr_do_atomic_op",
       "Fetch-and-add returns the old word, and adds modulo 2^64.") {
  remote_.SetWord(0xffff'ffff'ffff'fffe, 1);

  client_.FetchAdd(local_.Part(0, 8), remote_.Part(8, 8), 0x1'0000'0005);

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_FETCH_ADD, 8));
  EXPECT_EQ(local_.Word(), 0xffff'ffff'ffff'fffe);
  EXPECT_EQ(remote_.Word(1), 0x1'0000'0003);
  EXPECT_EQ(remote_.Word(0) | remote_.Word(2), 0);
}

CASE_P(RequestTest, CompareSwapSwapsOnlyOnAMatch, "Linux: rxe_mr_do_atomic_op",
       "Compare-and-swap returns the old word, and swaps only if all 64 bits match.") {
  constexpr uint64_t kOld = 0x0102'0304'0506'0708;
  remote_.SetWord(kOld);

  client_.CompareSwap(local_.Part(0, 8), remote_, kOld ^ (uint64_t{1} << 63), 1);
  client_.CompareSwap(local_.Part(8, 8), remote_, kOld, 2);

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_COMP_SWAP, 8));
  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_COMP_SWAP, 8));
  EXPECT_EQ(local_.Word(0), kOld);
  EXPECT_EQ(local_.Word(1), kOld);
  EXPECT_EQ(remote_.Word(), 2);
}

CASE_P(RequestTest, MoreAtomicsThanMayBeInFlightWaitTheirTurn, "Linux: check_init_depth",
       "Requests beyond max_rd_atomic wait, and keep their order.") {
  constexpr uint64_t kCount = 50;
  for (uint64_t i = 0; i < kCount; ++i) client_.FetchAdd(local_.Part(8 * i, 8), remote_, 1);

  for (uint64_t i = 0; i < kCount; ++i) {
    ASSERT_THAT(client_.NextCompletion(), Succeeded());
    EXPECT_EQ(local_.Word(i), i);
  }
}

CASE_P(RequestTest, AReceiveScatters, "ibv_post_recv(3)",
       "A message fills the SGEs of its receive in order, and no more than its length.") {
  NeedsSges(3);
  const Slice message = local_.Part(0, 3000);
  message.Fill();
  const std::vector<Slice> pieces = {remote_.Part(9000, 1), remote_.Part(5000, 2047),
                                     remote_.Part(0, 2000)};
  ASSERT_EQ(server_.TryReceive(pieces), 0);

  client_.Send(message);

  EXPECT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_RECV, 3000));
  EXPECT_TRUE(SameBytes(pieces[0], message.Part(0, 1)));
  EXPECT_TRUE(SameBytes(pieces[1], message.Part(1, 2047)));
  EXPECT_TRUE(SameBytes(pieces[2].Part(0, 952), message.Part(2048, 952)));
  EXPECT_TRUE(pieces[2].Part(952, 1048).IsZero());
}

CASE_P(RequestTest, InlineDataIsCopiedWhenPosted, "ibv_post_send(3)",
       "The buffer of inline data may be reused as soon as it is posted.") {
  local_.SetWord(1);
  client_.Post({.opcode = IBV_WR_SEND, .local = {local_.Part(0, 8)}, .flags = IBV_SEND_INLINE});

  local_.SetWord(2);
  server_.Receive(remote_);

  EXPECT_THAT(server_.NextCompletion(), Succeeded());
  EXPECT_EQ(remote_.Word(), 1);
}

CASE_P(RequestTest, AFencedWriteSendsWhatTheReadFetched, "IBTA: the fence indicator",
       "A fenced request starts once the READs before it have completed.") {
  const Region origin = server_.RegisterFilled(remote_.size);

  client_.PostAll({{.opcode = IBV_WR_RDMA_READ, .local = {local_}, .remote = origin, .flags = 0},
                   {.opcode = IBV_WR_RDMA_WRITE,
                    .local = {local_},
                    .remote = remote_,
                    .flags = IBV_SEND_FENCE | IBV_SEND_SIGNALED}});

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
  EXPECT_TRUE(SameBytes(remote_, origin));
}

CASE_P(RequestTest, AReadSeesTheWriteBeforeIt, "IBTA: transaction ordering",
       "A READ returns what an earlier WRITE of the same QP has placed.") {
  Needs(Ability::kOrderedMemory);
  const Region source = client_.RegisterFilled(remote_.size);

  client_.PostAll({{.opcode = IBV_WR_RDMA_WRITE, .local = {source}, .remote = remote_, .flags = 0},
                   {IBV_WR_RDMA_READ, {local_}, remote_}});

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_TRUE(SameBytes(local_, source));
}

CASE_P(RequestTest, UnsignalledRequestsFreeTheirSlotsWithoutCompletions,
       "IBTA: unsignalled completions",
       "Unsignalled requests give no completion, and a later one frees their places.") {
  for (uint64_t round = 1; round <= 20; ++round) {
    std::vector<Request> batch(client_.capacity().max_send_wr,
                               {.opcode = IBV_WR_RDMA_WRITE, .flags = 0});
    batch.back() = {.opcode = IBV_WR_RDMA_WRITE, .id = round};

    client_.PostAll(batch);

    ASSERT_THAT(client_.NextCompletion(), Completes(round));
  }
}

CASE_P(RequestTest, SignalAllOverridesTheFlag, "ibv_create_qp(3)",
       "With sq_sig_all, every request gives a completion.") {
  auto [client, server] = ConnectedPair({.api = GetParam(), .signal_all = true});

  client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = UINT64_MAX, .flags = 0});

  EXPECT_THAT(client.NextCompletion(), Completes(UINT64_MAX));
}

CASE_P(RequestTest, MixedRequestsCompleteInOrderBothWaysAtOnce, "IBTA: completion ordering",
       "The requests of a send queue complete in the order of their posting.") {
  constexpr ibv_wr_opcode kOpcodes[] = {IBV_WR_RDMA_READ, IBV_WR_SEND, IBV_WR_ATOMIC_FETCH_AND_ADD,
                                        IBV_WR_RDMA_WRITE};
  constexpr uint64_t kCount = 48;
  constexpr uint64_t kReceiveId = 1000;
  const auto post = [&](Endpoint& from, const Slice& local, Endpoint& to, const Slice& remote) {
    for (uint64_t id = 0; id < kCount; ++id) {
      const ibv_wr_opcode opcode = kOpcodes[id % 4];
      if (opcode == IBV_WR_SEND) to.Receive(remote, kReceiveId);
      const size_t size = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : 1 + id * 321;
      from.Post({opcode, {local.Part(0, size)}, remote, id});
    }
  };

  post(client_, local_, server_, remote_);
  post(server_, remote_, client_, local_);

  for (const Endpoint* endpoint : {&client_, &server_}) {
    uint64_t next = 0;
    for (uint64_t i = 0; i < kCount + kCount / 4; ++i) {
      const ibv_wc completion = endpoint->NextCompletion();
      ASSERT_THAT(completion, Completes(completion.opcode == IBV_WC_RECV ? kReceiveId : next++));
    }
  }
}

CASE(ConcurrencyTest, AtomicsFromSeveralThreadsAndQpsAreAtomic, "IBTA: atomic operations",
     "Atomics are atomic across all QPs of a device.") {
  constexpr size_t kThreads = 4;
  constexpr size_t kAdds = 300;
  const Pd pd;
  const Region counter(pd, Mapping(8));
  std::vector<uint64_t> seen(kThreads * kAdds);
  std::vector<std::jthread> threads(kThreads);

  for (size_t t = 0; t < kThreads; ++t) {
    threads[t] = std::jthread([&, t] {
      auto [client, server] = ConnectedPair({.pd = pd});
      const Region result = client.Register(8);
      for (size_t i = 0; i < kAdds; ++i) {
        client.FetchAdd(result, counter, 1);
        ASSERT_THAT(client.NextCompletion(), Succeeded());
        seen[t * kAdds + i] = result.Word();
      }
    });
  }
  threads.clear();

  std::vector<uint64_t> each_once(seen.size());
  std::iota(each_once.begin(), each_once.end(), 0);
  std::sort(seen.begin(), seen.end());
  EXPECT_EQ(seen, each_once);
}

CASE(ConcurrencyTest, TwoProcessesShareOneGid, "IBTA: loopback",
     "QPs of two processes on one port reach each other.") {
  constexpr size_t kSize = 100'000;
  Child echo([](Channel& parent) {
    Endpoint server;
    const Region buffer = server.Register(kSize);
    parent.Connect(server);
    server.Receive(buffer);
    ASSERT_THAT(server.NextCompletion(), Succeeded(IBV_WC_RECV, kSize));
    server.Send(buffer);
    EXPECT_THAT(server.NextCompletion(), Succeeded(IBV_WC_SEND));
  });
  Endpoint client;
  const Region message = client.RegisterFilled(kSize);
  const Region reply = client.Register(kSize);
  echo.Connect(client);
  client.Receive(reply);

  client.Post({.opcode = IBV_WR_SEND, .local = {message}, .flags = 0});

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_RECV, kSize));
  EXPECT_TRUE(SameBytes(reply, message));
  EXPECT_EQ(echo.Wait(), 0);
}

}  // namespace
}  // namespace urxe::conform
