// Every RC opcode between two devices, with its data checked. Both sides run the same tests in
// step, and meet over TCP. The side that is given the other's IPv4 address makes the requests.
//
//   every_opcode [GTEST_OPTION...] -g GID_INDEX -p PORT [ADDRESS]
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr size_t kMtu = 1024;
// With each amount of padding, on both sides of a packet's end, and longer than a sender's window.
constexpr auto kSizes = std::to_array<size_t>(
    {0, 1, 2, 3, 4, kMtu - 1, kMtu, kMtu + 1, 2 * kMtu, 5 * kMtu + 3, 150 * kMtu + 1});
constexpr size_t kMemorySize = 192 * kMtu;
constexpr size_t kWords = 60;
constexpr uint64_t kUnevenWord = 0x0102'0304'0506'0708;  // No other byte order gives the same.
constexpr uint32_t kImmediate = 0xa1b2'c300;

struct Side {
  uint8_t gid_index = kGidIndex;
  sockaddr_in server = {.sin_family = AF_INET};
  Fd listener;

  bool Requests() const { return server.sin_addr.s_addr != INADDR_ANY; }
  const sockaddr* Server() const { return reinterpret_cast<const sockaddr*>(&server); }

  void Listen() {
    listener = Fd(socket(AF_INET, SOCK_STREAM, 0));
    Check(bind(listener.get(), Server(), sizeof(server)) == 0, "bind");
    Check(listen(listener.get(), 1) == 0, "listen");
  }

  // Each test has a connection of its own, so that a failure on one side ends it on the other.
  Fd Call() const {
    if (!Requests()) return Fd(accept(listener.get(), nullptr, nullptr));
    Fd connection(socket(AF_INET, SOCK_STREAM, 0));
    Check(connect(connection.get(), Server(), sizeof(server)) == 0, "connect");
    return connection;
  }
} side;

// Where the messages lie in `memory`: at odd addresses, with a gap after each.
std::vector<Slice> Messages(const Slice& memory) {
  std::vector<Slice> messages;
  size_t offset = 1;
  for (const size_t size : kSizes) {
    messages.push_back(memory.Part(offset, size));
    offset += size + 7;
  }
  return messages;
}

Slice WordOf(const Slice& memory, size_t index) { return memory.Part(8 * index, 8); }

struct OpcodeTest : testing::Test {
  OpcodeTest() {
    qp.Connect(Swap(qp.address()));
    remote = Swap<Slice>(memory);
  }

  // Neither QP may go while the other could still ask for a lost reply.
  void TearDown() override {
    if (!HasFailure()) Meet();
  }

  template <typename T>
  T Swap(T value) {
    constexpr ssize_t kSize = sizeof(value);
    if (send(connection.get(), &value, kSize, MSG_NOSIGNAL) != kSize ||
        recv(connection.get(), &value, kSize, MSG_WAITALL) != kSize) {
      throw std::runtime_error("the other side has failed");
    }
    return value;
  }

  void Meet() { Swap('.'); }

  // All are in flight together.
  void Complete(std::vector<Request> requests, ibv_wc_status status = IBV_WC_SUCCESS) {
    for (size_t i = 0; i < requests.size(); ++i) requests[i].id = i;
    qp.PostAll(requests);
    for (const Request& request : requests)
      ASSERT_THAT(qp.NextCompletion(), Completes(request.id, status));
  }

  void FillMessages(const Slice& target) {
    for (const Slice& message : Messages(target)) message.Fill(message.size);
  }

  std::vector<Request> MessageRequests(ibv_wr_opcode opcode) const {
    const std::vector<Slice> here = Messages(memory);
    const std::vector<Slice> there = Messages(remote);
    std::vector<Request> requests;
    for (uint32_t i = 0; i < here.size(); ++i) {
      requests.push_back(
          {.opcode = opcode, .local = {here[i]}, .remote = there[i], .immediate = kImmediate + i});
    }
    return requests;
  }

  void PostReceives() {
    for (const Slice& message : Messages(memory)) qp.Receive(message);
  }

  // `extras` has each message's immediate or invalidated key, if `flag` says that it has one.
  void ExpectReceives(ibv_wc_opcode opcode, unsigned flag, const std::vector<uint32_t>& extras) {
    for (size_t i = 0; i < kSizes.size(); ++i) {
      const ibv_wc received = qp.NextCompletion();
      ASSERT_THAT(received, Succeeded(opcode, kSizes[i]));
      ASSERT_EQ(received.wc_flags & ~IBV_WC_GRH, flag);
      if (flag == 0) continue;
      EXPECT_EQ(received.imm_data, extras[i]);
    }
  }

  static std::vector<uint32_t> Immediates() {
    std::vector<uint32_t> immediates;
    for (uint32_t i = 0; i < kSizes.size(); ++i) immediates.push_back(htonl(kImmediate + i));
    return immediates;
  }

  // The requester's whole part in a test of SEND or WRITE.
  void Push(const std::vector<Request>& requests) {
    FillMessages(memory);
    Meet();
    Complete(requests);
    Meet();
  }

  // The gaps must be untouched.
  void ExpectMessages() {
    const Region expected = qp.Register(kMemorySize);
    FillMessages(expected);
    EXPECT_TRUE(SameBytes(memory, expected));
  }

  Fd connection = side.Call();
  // The PSNs wrap within each test of messages or of atomics.
  Endpoint qp{{.gid_index = side.gid_index, .first_psn = 0xffffe0, .timeout = 14}};
  Region memory =
      qp.Register(kMemorySize, kReadWrite | IBV_ACCESS_MW_BIND | IBV_ACCESS_FLUSH_GLOBAL);
  Slice remote;
};

TEST_F(OpcodeTest, Send) {
  if (side.Requests()) return Push(MessageRequests(IBV_WR_SEND));
  PostReceives();
  Meet();
  ExpectReceives(IBV_WC_RECV, 0, {});
  ExpectMessages();
  Meet();
}

TEST_F(OpcodeTest, SendWithImmediate) {
  if (side.Requests()) return Push(MessageRequests(IBV_WR_SEND_WITH_IMM));
  PostReceives();
  Meet();
  ExpectReceives(IBV_WC_RECV, IBV_WC_WITH_IMM, Immediates());
  ExpectMessages();
  Meet();
}

TEST_F(OpcodeTest, SendWithInvalidate) {
  if (side.Requests()) {
    std::vector<Request> requests = MessageRequests(IBV_WR_SEND_WITH_INV);
    for (Request& request : requests) request.remote.rkey = Swap(uint32_t{});
    return Push(requests);
  }
  // A window of type 2 can be bound only while it is invalid.
  const auto bind = [&](ibv_mw* window) {
    const uint32_t key = ibv_inc_rkey(window->rkey);
    Complete({{.opcode = IBV_WR_BIND_MW,
               .remote = {.rkey = key},
               .window = window,
               .binding = {memory.mr(), memory.address, kPage, IBV_ACCESS_REMOTE_READ}}});
    return window->rkey = key;
  };
  std::vector<Owned<ibv_mw>> windows(kSizes.size());
  std::vector<uint32_t> keys;
  for (Owned<ibv_mw>& window : windows) {
    window.reset(CheckCreated(ibv_alloc_mw(qp.pd().get(), IBV_MW_TYPE_2), "ibv_alloc_mw"));
    Swap(keys.emplace_back(bind(window.get())));
  }
  PostReceives();
  Meet();
  // Linux's rxe passes on the kernel's number for the flag, which programs know as another.
  const bool misnumbered = qp.device().Name().starts_with("rxe");
  ExpectReceives(IBV_WC_RECV, misnumbered ? IBV_WC_IP_CSUM_OK : IBV_WC_WITH_INV, keys);
  ExpectMessages();
  for (const Owned<ibv_mw>& window : windows) bind(window.get());
  Meet();
}

TEST_F(OpcodeTest, SendWaitsForAReceive) {
  if (side.Requests()) return Push(MessageRequests(IBV_WR_SEND));
  const uint64_t refusals = qp.device().Counter("send_rnr_err");
  Meet();
  ASSERT_TRUE(qp.device().CounterReaches("send_rnr_err", refusals + 2));
  PostReceives();
  ExpectReceives(IBV_WC_RECV, 0, {});
  ExpectMessages();
  Meet();
}

TEST_F(OpcodeTest, Write) {
  if (side.Requests()) return Push(MessageRequests(IBV_WR_RDMA_WRITE));
  Meet();
  Meet();
  ExpectMessages();
}

TEST_F(OpcodeTest, WriteWithImmediate) {
  if (side.Requests()) return Push(MessageRequests(IBV_WR_RDMA_WRITE_WITH_IMM));
  for (size_t i = 0; i < kSizes.size(); ++i) CheckError(qp.TryReceive({}), "ibv_post_recv");
  Meet();
  ExpectReceives(IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM, Immediates());
  ExpectMessages();
  Meet();
}

TEST_F(OpcodeTest, Read) {
  if (!side.Requests()) FillMessages(memory);
  Meet();
  if (!side.Requests()) return;
  std::vector<Request> requests = MessageRequests(IBV_WR_RDMA_READ);
  requests.erase(requests.begin());  // The empty one is a ShortTest.
  Complete(requests);
  ExpectMessages();
}

// Each result is the sum so far, so a repeated request that was carried out twice would show.
TEST_F(OpcodeTest, FetchAdd) {
  if (!side.Requests()) {
    Meet();
    EXPECT_EQ(memory.Word(), kWords * kUnevenWord);
    return;
  }
  memory.Fill();
  std::vector<Request> requests(kWords);
  for (size_t i = 0; i < kWords; ++i) {
    requests[i] = {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                   .local = {WordOf(memory, i)},
                   .remote = remote,
                   .operand = kUnevenWord};
  }
  Complete(requests);
  for (size_t i = 0; i < kWords; ++i) ASSERT_EQ(memory.Word(i), i * kUnevenWord) << i;
  Meet();
}

// Of each two that expect the same value, the first swaps and the second comes too late.
TEST_F(OpcodeTest, CompareSwap) {
  if (!side.Requests()) {
    Meet();
    EXPECT_EQ(memory.Word(), kWords / 2 * kUnevenWord);
    return;
  }
  memory.Fill();
  std::vector<Request> requests(kWords);
  for (size_t i = 0; i < kWords; ++i) {
    requests[i] = {.opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
                   .local = {WordOf(memory, i)},
                   .remote = remote,
                   .operand = i / 2 * kUnevenWord,
                   .swap = (i / 2 + 1) * kUnevenWord + i % 2};
  }
  Complete(requests);
  for (size_t i = 0; i < kWords; ++i) ASSERT_EQ(memory.Word(i), (i + 1) / 2 * kUnevenWord) << i;
  Meet();
}

TEST_F(OpcodeTest, AtomicWrite) {
  if (!side.Requests()) {
    Meet();
    for (size_t i = 0; i < kWords; ++i) ASSERT_EQ(memory.Word(i), kUnevenWord + i) << i;
    EXPECT_EQ(memory.Word(kWords), 0);
    return;
  }
  std::vector<Request> requests(kWords);
  for (size_t i = 0; i < kWords; ++i) {
    requests[i] = {
        .opcode = IBV_WR_ATOMIC_WRITE, .remote = WordOf(remote, i), .operand = kUnevenWord + i};
  }
  Complete(requests);
  Meet();
}

class FlushTest : public OpcodeTest {
 protected:
  // Flushes each message right behind its WRITE.
  void WriteAndFlush(uint8_t placement, uint8_t level) {
    if (!side.Requests()) {
      Meet();
      Meet();
      return ExpectMessages();
    }
    std::vector<Request> requests;
    for (const Request& write : MessageRequests(IBV_WR_RDMA_WRITE)) {
      requests.push_back(write);
      requests.push_back(
          {.opcode = IBV_WR_FLUSH, .remote = write.remote, .placement = placement, .level = level});
    }
    Push(requests);
  }
};

TEST_F(FlushTest, Range) { WriteAndFlush(IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE); }

TEST_F(FlushTest, WholeRegion) { WriteAndFlush(IBV_FLUSH_GLOBAL, IBV_FLUSH_MR); }

// Linux's rxe grants the flag only on persistent memory, and must otherwise refuse the request.
TEST_F(FlushTest, PersistentWhereTheResponderAllowsIt) {
  const Owned<ibv_mr> persistent(ibv_reg_mr(qp.pd().get(), memory.data, memory.size,
                                            kReadWrite | IBV_ACCESS_FLUSH_PERSISTENT));
  const uint32_t peers_key = Swap(persistent ? persistent->rkey : memory.rkey);
  if (side.Requests() ? peers_key != remote.rkey : persistent != nullptr) {
    remote.rkey = peers_key;
    WriteAndFlush(IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE);
  } else if (side.Requests()) {
    Complete({{.opcode = IBV_WR_FLUSH, .remote = remote, .placement = IBV_FLUSH_PERSISTENT}},
             IBV_WC_REM_ACCESS_ERR);
  }
}

// So few packets that a fault can be aimed at each.
class ShortTest : public OpcodeTest {};

TEST_F(ShortTest, Flush) {
  if (side.Requests()) Complete({{IBV_WR_FLUSH, {}, remote}});
}

TEST_F(ShortTest, AtomicWrite) {
  if (side.Requests())
    Complete({{.opcode = IBV_WR_ATOMIC_WRITE, .remote = remote, .operand = kUnevenWord}});
  Meet();
  EXPECT_EQ(memory.Word(), side.Requests() ? 0 : kUnevenWord);
}

TEST_F(ShortTest, EmptyRead) {
  if (side.Requests()) Complete({{IBV_WR_RDMA_READ, {}, remote}});
}

TEST_F(ShortTest, ReadAndEmptyWrite) {
  if (!side.Requests()) memory.SetWord(kUnevenWord);
  Meet();
  if (side.Requests())
    Complete({{IBV_WR_RDMA_READ, {WordOf(memory, 0)}, remote}, {IBV_WR_RDMA_WRITE, {}, remote}});
  EXPECT_EQ(memory.Word(), kUnevenWord);
}

class RefusalTest : public OpcodeTest {
 protected:
  void ExpectRefused(const Request& request, ibv_wc_status status) {
    if (side.Requests()) {
      memory.Fill();
      return Complete({request}, status);
    }
    EXPECT_TRUE(qp.Reaches(IBV_QPS_ERR));
    EXPECT_TRUE(memory.IsZero());
  }
};

TEST_F(RefusalTest, WriteWithABadKey) {
  ExpectRefused({IBV_WR_RDMA_WRITE, {WordOf(memory, 0)}, remote.WithBadKey()},
                IBV_WC_REM_ACCESS_ERR);
}

TEST_F(RefusalTest, FlushPastTheEnd) {
  ExpectRefused({IBV_WR_FLUSH, {}, remote.Part(1, remote.size)}, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(RefusalTest, MisalignedAtomicWrite) {
  ExpectRefused({.opcode = IBV_WR_ATOMIC_WRITE, .remote = remote.Part(4, 8), .operand = 1},
                IBV_WC_REM_INV_REQ_ERR);
}

bool ParseArguments(int argc, char** argv) {
  for (int option = 0; (option = getopt(argc, argv, "g:p:")) != -1;) {
    if (option == '?') return false;
    if (option == 'g') side.gid_index = std::stoi(optarg);
    if (option == 'p') side.server.sin_port = htons(std::stoi(optarg));
  }
  return side.server.sin_port != 0 &&
         (optind == argc || inet_pton(AF_INET, argv[optind], &side.server.sin_addr) == 1);
}

}  // namespace
}  // namespace urxe::test

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  if (!urxe::test::ParseArguments(argc, argv))
    throw std::invalid_argument("the arguments are: -g GID_INDEX -p PORT [ADDRESS]");
  if (!urxe::test::side.Requests()) urxe::test::side.Listen();
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
