// Two processes move data that says where it belongs, under whatever faults the run has.
// URXE_TEST_SOAK_MIB says how much.

#include <arpa/inet.h>

#include <algorithm>
#include <random>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr size_t kSlots = 16;
constexpr size_t kSlotSize = 256 << 10;
constexpr size_t kWord = sizeof(uint64_t);
constexpr auto kOpcodes =
    std::to_array({IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ});

// Both sides draw the same ones.
struct Message {
  // Within a buffer of slots.
  Slice In(const Slice& slots) const {
    return slots.Part(number % kSlots * kSlotSize + offset, size);
  }
  uint64_t Word(size_t index) const {
    return (uint64_t{number} << 32 | index) * 0x9e3779b97f4a7c15 | 1;
  }

  void FillIn(const Slice& slots) const {
    auto* words = reinterpret_cast<uint64_t*>(In(slots).data);
    for (size_t i = 0; i < size / kWord; ++i) words[i] = Word(i);
  }

  // Wipes it if it is right, so that whatever is left in the slots has been misplaced.
  bool TakeFrom(const Slice& slots) const {
    auto* words = reinterpret_cast<uint64_t*>(In(slots).data);
    for (size_t i = 0; i < size / kWord; ++i) {
      if (std::exchange(words[i], 0) != Word(i)) return false;
    }
    return true;
  }

  bool IsRead() const { return opcode == IBV_WR_RDMA_READ; }

  uint32_t number;
  ibv_wr_opcode opcode;
  size_t offset;
  size_t size;
};

class Script {
 public:
  // Empty at the end.
  std::vector<Message> NextRound() {
    std::vector<Message> round;
    while (bytes_left_ > 0 && round.size() < kSlots) {
      const size_t size = (1 + random_() % (kSlotSize / kWord)) * kWord;
      const size_t offset = random_() % ((kSlotSize - size) / kWord + 1) * kWord;
      round.push_back({messages_++, kOpcodes[random_() % kOpcodes.size()], offset, size});
      bytes_left_ -= std::min(size, bytes_left_);
    }
    return round;
  }

 private:
  const char* mebibytes_ = getenv("URXE_TEST_SOAK_MIB");
  size_t bytes_left_ = (mebibytes_ != nullptr ? std::stoul(mebibytes_) : 128) * kMiB;
  uint32_t messages_ = 0;
  std::mt19937_64 random_;
};

bool IsWiped(const Slice& slots) {
  return slots.data[0] == 0 && std::equal(slots.data + 1, slots.data + slots.size, slots.data);
}

void Serve(Channel& client) {
  Endpoint server({.mtu = IBV_MTU_4096, .timeout = 7});
  const Region slots = server.Register(kSlots * kSlotSize);
  const Region count = server.Register(kWord);
  client.Connect(server);
  client.Put<Slice>(slots);
  client.Put<Slice>(count);

  Script script;
  for (auto round = script.NextRound(); !round.empty(); round = script.NextRound()) {
    for (const Message& message : round)
      message.IsRead() ? message.FillIn(slots) : server.Receive(message.In(slots), message.number);
    client.Meet();
    client.Meet();
    for (const Message& message : round) {
      if (!message.IsRead()) {
        const ibv_wc completion = server.NextCompletion();
        ASSERT_THAT(completion, Completes(message.number));
        ASSERT_EQ(ntohl(completion.imm_data), message.number);
        ASSERT_EQ(completion.byte_len, message.size);
      }
      ASSERT_TRUE(message.TakeFrom(slots)) << message.number;
    }
    ASSERT_FALSE(server.HasCompletion());
    ASSERT_TRUE(IsWiped(slots));
    ASSERT_EQ(count.Word(), round.back().number + 1);
  }
}

TEST(SoakTest, NothingIsLostRepeatedOrMisplaced) {
  Child server(Serve);
  Endpoint client({.mtu = IBV_MTU_4096, .timeout = 7});
  const Region slots = client.Register(kSlots * kSlotSize);
  const Region counts = client.Register(kSlots * kWord);
  server.Connect(client);
  const auto remote = server.Get<Slice>();
  const auto count = server.Get<Slice>();

  Script script;
  for (auto round = script.NextRound(); !round.empty(); round = script.NextRound()) {
    server.Meet();
    for (const Message& message : round) {
      if (!message.IsRead()) message.FillIn(slots);
      client.Post({.opcode = message.opcode,
                   .local = {message.In(slots)},
                   .remote = message.In(remote),
                   .id = message.number,
                   .immediate = message.number});
      client.FetchAdd(counts.Part(message.number % kSlots * kWord, kWord), count, 1);
    }
    for (const Message& message : round) {
      ASSERT_THAT(client.NextCompletion(), Completes(message.number));
      ASSERT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FETCH_ADD));
      ASSERT_EQ(counts.Word(message.number % kSlots), message.number);
      ASSERT_TRUE(message.TakeFrom(slots)) << message.number;
    }
    ASSERT_TRUE(IsWiped(slots));
    server.Meet();
  }

  EXPECT_EQ(server.Wait(), 0);
  for (const char* counter : {"retransmitted_pkts", "duplicate_request", "out_of_seq_request"})
    EXPECT_GT(client.device().Counter(counter), 0) << counter;
}

}  // namespace
}  // namespace urxe::test
