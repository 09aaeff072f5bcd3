// Nothing in a WQE or a packet reaches a byte outside an MR that permits it.
#include <algorithm>
#include <chrono>
#include <cstring>

#include <gtest/gtest.h>

#include "emulator/transport/sim/bench.h"

namespace urxe::transport::sim {
namespace {

using enum kabi::WrOpcode;

std::string OutcomeOfWqe(kabi::WrOpcode opcode, uint32_t num_sge, uint32_t length) {
  Bench bench;
  auto& wqe = bench.qp.SendRing().Vacant<rxe_send_wqe>();
  wqe.wr.opcode = static_cast<uint32_t>(opcode);
  wqe.dma.num_sge = num_sge;
  wqe.dma.length = length;
  bench.qp.SendRing().Push();
  bench.qp.RingDoorbell();
  return bench.Sent() + bench.Completed();
}

TEST(MalformedWqeTest, FailsWithoutAPacket) {
  EXPECT_EQ(OutcomeOfWqe(kSend, Qp::kMaxSge, 0), "SEND_ONLY 0");
  EXPECT_EQ(OutcomeOfWqe(kSend, Qp::kMaxSge + 1, 0), "0 LOC_QP_OP_ERR");
  EXPECT_EQ(OutcomeOfWqe(kSend, 0, Qp::kMaxInline), "SEND_FIRST 0, SEND_LAST 1");
  EXPECT_EQ(OutcomeOfWqe(kSend, 0, Qp::kMaxInline + 1), "0 LOC_QP_OP_ERR");
  EXPECT_EQ(OutcomeOfWqe(kRead, UINT32_MAX, 0), "0 LOC_QP_OP_ERR");
  EXPECT_EQ(OutcomeOfWqe(kAtomicWrite, 0, 9), "0 LOC_QP_OP_ERR");
  EXPECT_EQ(OutcomeOfWqe(kAtomicWrite, 0, 7), "0 LOC_LEN_ERR");
  EXPECT_EQ(OutcomeOfWqe(kFetchAdd, 0, 0), "0 LOC_LEN_ERR");
  EXPECT_EQ(OutcomeOfWqe(kFetchAdd, 0, 8), "0 LOC_QP_OP_ERR");
  EXPECT_EQ(OutcomeOfWqe(kTso, 0, 0), "0 LOC_QP_OP_ERR");
  EXPECT_EQ(OutcomeOfWqe(kabi::WrOpcode{UINT32_MAX}, 0, 0), "0 LOC_QP_OP_ERR");
}

// A QP under WQEs and packets that are nearly right, since plain noise fails the first check.
class Siege {
 public:
  static constexpr uint32_t kSize = 600;
  static constexpr std::byte kSecret{0x5e};

  explicit Siege(uint64_t seed) : random_(seed) {
    std::ranges::fill(foreign_.Bytes(), kSecret);
    node_.profile.max_qp_rd_atom = 2;
  }

  void Run() {
    for (int i = 0; i < 60; ++i) {
      if (random_.Percent(20)) PushSend();
      if (random_.Percent(30) && qp_.ReceiveRing().Room() > 0) {
        qp_.PostReceive(0, std::array{PickSge(), PickSge()});
      }
      node_.Receive(Datagram::Of(PickPacket()));
      clock_.RunFor(random_.UpTo(std::chrono::milliseconds(2)));
    }
  }

  bool Contained() {
    return open_.CanariesLive() && read_only_.CanariesLive() && foreign_.CanariesLive() &&
           Untouched(read_only_, {}) && Untouched(foreign_, kSecret) && !leaked_;
  }
  bool Stored() { return !Untouched(open_, {}); }

 private:
  static bool Untouched(Buffer& buffer, std::byte fill) {
    return std::ranges::count(buffer.Bytes(), fill) == kSize;
  }

  // Memory that may be sent holds only zeros and what came from the peer.
  void Inspect(const Datagram& datagram) {
    const wire::Packet packet = datagram.Parsed();
    const auto foreign = [](std::byte byte) { return byte > std::byte{1}; };
    leaked_ |= std::ranges::any_of(packet.payload, foreign);
    if (packet.opcode->IsResponse()) {
      const bool accepted = packet.syndrome.kind == wire::AckKind::kAck;
      expected_ = packet.psn + (accepted ? 1 : 0);
    } else {
      last_request_ = packet.psn;
    }
  }

  uint32_t PickKey() {
    if (random_.Percent(85)) return open_.Key();
    return random_.OneOf({read_only_.Key(), foreign_.Key(), 0U});
  }

  uint32_t PickLength() {
    if (random_.Percent(85)) return random_.OneOf({8, 8, 256, 264});
    return random_.OneOf({0U, 1U, 257U, kSize, kSize + 1, 1U << 31, UINT32_MAX});
  }

  uint64_t PickAddress(uint64_t length) {
    if (random_.Percent(70)) return open_.Iova(random_.OneOf({uint64_t{0}, kSize - length}));
    const uint64_t edge = random_.OneOf({open_.Iova(), open_.Iova(kSize - length), -length});
    return edge + random_.OneOf({-8, -1, 0, 1, 8});
  }

  rxe_sge PickSge() {
    const uint32_t length = PickLength();
    return {PickAddress(length), length, PickKey()};
  }

  void PushSend() {
    Ring& ring = qp_.SendRing();
    if (ring.Room() == 0) return;
    auto& wqe = ring.Vacant<rxe_send_wqe>();
    wqe.wr.opcode = random_.OneOf({0, 1, 2, 3, 4, 4, 4, 5, 6, 9, 14, 15, 99});
    wqe.wr.send_flags = random_.Between(0, 7);
    wqe.dma.num_sge = random_.OneOf({1U, 1U, 1U, 2U, 2U, UINT32_MAX});
    wqe.dma.length = PickLength();
    // The tail is an ATOMIC_WRITE's data, which must not look like a leak.
    const std::array sges = wqe.wr.opcode == 15 ? std::array<rxe_sge, 2>{}
                                                : std::array<rxe_sge, 2>{PickSge(), PickSge()};
    std::memcpy(static_cast<void*>(&wqe + 1), sges.data(), sizeof(sges));
    ring.Push();
    qp_.RingDoorbell();
  }

  wire::Packet PickPacket() {
    const wire::Opcode* opcode = nullptr;
    while (opcode == nullptr || (!opcode->IsFirst() && random_.Percent(70))) {
      opcode = wire::OpcodeByCode(random_.Between(0, 0x1f));
    }
    const uint32_t length = PickLength();
    const size_t size = opcode->IsLast() ? std::min<size_t>(length, ones_.size()) : Bench::kMtu;
    return {.opcode = opcode,
            .ack_request = true,
            .destination = wire::Qpn{1},
            .psn = (opcode->IsResponse() ? last_request_ : expected_) +
                   random_.OneOf({0, 0, 0, 0, -1, -4, 1, 1 << 23}),
            .placement = static_cast<uint8_t>(random_.Between(0, 4)),
            .selectivity = static_cast<uint8_t>(random_.Between(0, 2)),
            .address = PickAddress(length),
            .rkey = PickKey(),
            .length = length,
            .swap_add = opcode->operation == wire::Operation::kCompareSwap ? 1U : 0U,
            .syndrome = {wire::AckKind(random_.OneOf({0, 0, 0, 0, 1, 2, 3})),
                         static_cast<uint8_t>(random_.Between(0, 4))},
            .original = 1,
            .payload = std::span(ones_).first(opcode->Has(wire::kPayload) ? size : 0)};
  }

  Random random_;
  Clock clock_;
  Node node_{clock_, Bench::kSocketBuffer, [this](const Datagram& sent) { Inspect(sent); }};
  Buffer open_{node_.keys, kSize};
  Buffer read_only_{node_.keys, kSize, kabi::kAccessRemoteRead};
  Buffer foreign_{node_.keys, kSize, kAllAccess, memory::Domain{2}};
  Qp qp_{node_, {.qpn = wire::Qpn{1}, .depth = 7}};
  Data ones_ = Data(kSize + 1, std::byte{1});
  wire::Psn expected_;
  wire::Psn last_request_;
  bool leaked_ = false;
};

TEST(HostileInputTest, ReachesNothingOutsideAnMrThatPermitsIt) {
  constexpr int kSeeds = 4000;
  int stored = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Siege siege(seed);
    siege.Run();
    ASSERT_TRUE(siege.Contained()) << "seed " << seed;
    stored += siege.Stored() ? 1 : 0;
  }
  EXPECT_GT(stored, kSeeds / 10) << "too few packets get past the checks to prove anything";
}

}  // namespace
}  // namespace urxe::transport::sim
