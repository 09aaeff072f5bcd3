// Packets that no verb can produce, sent from a plain UDP socket to this run's own port.
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

// Encoded here from the specification, so that a slip in emulator/wire cannot hide itself.
using Bytes = std::vector<uint8_t>;

enum Opcode : uint8_t {
  kSendFirst = 0x00,
  kSendMiddle = 0x01,
  kSendLast = 0x02,
  kSendOnly = 0x04,
  kWriteFirst = 0x06,
  kWriteMiddle = 0x07,
  kWriteLast = 0x08,
  kWriteOnly = 0x0a,
  kFlush = 0x1c,
  kAtomicWrite = 0x1d,
  kReserved = 0x1f,
};

// The top bits of an opcode. Those of RC are 0.
constexpr uint8_t kUc = 0x20;
constexpr uint8_t kUd = 0x60;
constexpr uint8_t kXrc = 0xa0;

constexpr size_t kMtu = 256;
constexpr uint32_t kPsn = 100;
constexpr uint32_t kOtherLoopback = INADDR_LOOPBACK + 1;

Bytes BigEndian(uint64_t value, size_t size) {
  Bytes bytes(size);
  for (size_t i = size; i-- > 0; value >>= 8) bytes[i] = value & 0xff;
  return bytes;
}

Bytes Join(std::initializer_list<Bytes> parts) {
  Bytes whole;
  for (const Bytes& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Bytes Reth(const Slice& target, uint32_t length) {
  return Join({BigEndian(target.address, 8), BigEndian(target.rkey, 4), BigEndian(length, 4)});
}

Bytes GlobalFeth() { return BigEndian(IBV_FLUSH_GLOBAL, 4); }

uint32_t Crc32(const Bytes& bytes) {
  uint32_t crc = UINT32_MAX;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320);
  }
  return ~crc;
}

class Sender {
 public:
  explicit Sender(uint32_t source = INADDR_LOOPBACK) : source_(SocketAddress(source, 0)) {
    const char* port = getenv("URXE_PORT");
    if (port == nullptr) throw std::runtime_error("this test needs `urxe run`");
    destination_ = SocketAddress(INADDR_LOOPBACK, std::stoi(port));
    // This sets Don't Fragment and makes the identification 0. The ICRC covers both.
    constexpr int kMode = IP_PMTUDISC_DO;
    auto* address = reinterpret_cast<sockaddr*>(&source_);
    socklen_t size = sizeof(source_);
    Check(setsockopt(socket_.get(), IPPROTO_IP, IP_MTU_DISCOVER, &kMode, sizeof(kMode)) == 0 &&
              bind(socket_.get(), address, size) == 0 &&
              getsockname(socket_.get(), address, &size) == 0,
          "setting up a UDP socket");
  }

  Bytes WithIcrc(const Bytes& packet) const {
    const size_t udp_length = 8 + packet.size() + 4;
    const Bytes ip = Join({{0x45, 0xff},
                           BigEndian(20 + udp_length, 2),
                           {0, 0, 0x40, 0, 0xff, IPPROTO_UDP, 0xff, 0xff},
                           BigEndian(ntohl(source_.sin_addr.s_addr), 4),
                           BigEndian(INADDR_LOOPBACK, 4)});
    const Bytes udp = Join({BigEndian(ntohs(source_.sin_port), 2),
                            BigEndian(ntohs(destination_.sin_port), 2),
                            BigEndian(udp_length, 2),
                            {0xff, 0xff}});
    Bytes masked = packet;
    masked.at(4) = 0xff;
    Bytes icrc = BigEndian(Crc32(Join({Bytes(8, 0xff), ip, udp, masked})), 4);
    std::reverse(icrc.begin(), icrc.end());
    return Join({packet, icrc});
  }

  void SendRaw(const Bytes& datagram) const {
    Check(sendto(socket_.get(), datagram.data(), datagram.size(), 0,
                 reinterpret_cast<const sockaddr*>(&destination_), sizeof(destination_)) >= 0,
          "sendto");
  }

  void Send(const Bytes& packet) const { SendRaw(WithIcrc(packet)); }

 private:
  static sockaddr_in SocketAddress(uint32_t address, uint16_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address)}};
  }

  Fd socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sockaddr_in source_;
  sockaddr_in destination_ = {};
};

// The server believes that it is connected to a QP that is never made ready.
class PacketTest : public testing::Test {
 protected:
  static constexpr size_t kSize = 4 * kMtu;

  explicit PacketTest(ibv_qp_type type = IBV_QPT_RC) : server_({.type = type, .mtu = IBV_MTU_256}) {
    server_.Connect(absent_.address());
  }

  Bytes Bth(uint8_t opcode, uint32_t psn = kPsn) const {
    return Join({{opcode, 0, 0xff, 0xff}, BigEndian(server_.qp()->qp_num, 4), BigEndian(psn, 4)});
  }

  Bytes WriteOf(uint8_t byte, size_t word = 0, uint32_t psn = kPsn) const {
    return Join({Bth(kWriteOnly, psn), Reth(target_.Part(8 * word, 8), 8), Bytes(8, byte)});
  }

  // The QP must be as it was: a proper packet with the first PSN is the first to have an effect.
  void ExpectNoEffect() const {
    sender_.Send(WriteOf(1, 1));
    EXPECT_TRUE(Eventually([&] { return target_.Word(1) != 0; }));
    EXPECT_EQ(target_.Word(0), 0);
    EXPECT_EQ(server_.State(), IBV_QPS_RTS);
  }

  void ExpectCounted(const char* counter, const Bytes& datagram, const Sender& sender) const {
    const uint64_t before = server_.device().Counter(counter);
    sender.SendRaw(datagram);
    EXPECT_TRUE(server_.device().CounterReaches(counter, before + 1))
        << counter << " missed " << testing::PrintToString(datagram);
  }

  void ExpectCounted(const char* counter, const Bytes& packet) const {
    ExpectCounted(counter, sender_.WithIcrc(packet), sender_);
  }

  void ExpectInvalidRequest(const Bytes& packet) const {
    sender_.Send(packet);
    EXPECT_THAT(server_.device().NextEvent(), IsEvent(IBV_EVENT_QP_REQ_ERR, server_));
    EXPECT_EQ(server_.State(), IBV_QPS_ERR);
  }

  const Sender sender_;
  const Endpoint absent_{{.first_psn = kPsn}};
  Endpoint server_;
  const Region target_ = server_.Register(kSize, kReadWrite | kFlushAccess);
};

TEST_F(PacketTest, AProperPacketIsObeyed) {
  sender_.Send(WriteOf(0x5a));

  EXPECT_TRUE(Eventually([&] { return target_.Word() == 0x5a5a'5a5a'5a5a'5a5a; }));
}

TEST_F(PacketTest, MalformedOnesAreDroppedAndCounted) {
  Bytes wrong_version = WriteOf(1);
  wrong_version[1] = 0x01;
  Bytes padding_without_payload = Join({Bth(kWriteOnly), Reth(target_, 0)});
  padding_without_payload[1] = 0x30;

  ExpectCounted("malformed_pkts", Bth(kWriteOnly), sender_);
  ExpectCounted("malformed_pkts", Bth(kWriteOnly));
  ExpectCounted("malformed_pkts", Join({Bth(kFlush), Reth(target_, 8)}));
  ExpectCounted("malformed_pkts", Join({Bth(kReserved), Bytes(32)}));
  ExpectCounted("malformed_pkts", wrong_version);
  ExpectCounted("malformed_pkts", padding_without_payload);

  ExpectNoEffect();
}

TEST_F(PacketTest, EveryTruncationIsDropped) {
  const Bytes whole = sender_.WithIcrc(WriteOf(1));

  for (auto end = whole.begin(); end != whole.end(); ++end) sender_.SendRaw({whole.begin(), end});

  ExpectNoEffect();
}

TEST_F(PacketTest, ADamagedOneFailsTheIcrc) {
  Bytes damaged = sender_.WithIcrc(WriteOf(1));
  damaged[damaged.size() - 5] ^= 0x10;

  ExpectCounted("icrc_err", damaged, sender_);

  ExpectNoEffect();
}

TEST_F(PacketTest, OneFromAnotherAddressIsIgnored) {
  const Sender stranger(kOtherLoopback);

  ExpectCounted("stray_pkts", stranger.WithIcrc(WriteOf(1)), stranger);

  ExpectNoEffect();
}

TEST_F(PacketTest, OneForAQpThatIsNotReadyIsStray) {
  server_.MoveTo(IBV_QPS_RESET);

  ExpectCounted("stray_pkts", WriteOf(1));

  server_.Connect(absent_.address());
  ExpectNoEffect();
}

TEST_F(PacketTest, OneOfAnotherPartitionIsIgnored) {
  Bytes packet = WriteOf(1);
  packet[2] = 0x92;

  sender_.Send(packet);

  ExpectNoEffect();
}

TEST_F(PacketTest, OneFromTheFutureIsOutOfSequence) {
  ExpectCounted("out_of_seq_request", WriteOf(1, 0, kPsn + 1));

  ExpectNoEffect();
}

TEST_F(PacketTest, ARepeatedAtomicWriteIsAnsweredButNotStored) {
  const Bytes packet = Join({Bth(kAtomicWrite), Reth(target_, 8), {1, 2, 3, 4, 5, 6, 7, 8}});
  ExpectCounted("sent_pkts", packet);
  ASSERT_THAT(Bytes(target_.data, target_.data + 8), testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  target_.SetWord(0);

  ExpectCounted("sent_pkts", packet);

  EXPECT_EQ(target_.Word(), 0);
  EXPECT_EQ(server_.State(), IBV_QPS_RTS);
}

TEST_F(PacketTest, ARepeatedFlushIsAnsweredAgain) {
  const Bytes packet = Join({Bth(kFlush), GlobalFeth(), Reth(target_, kSize)});
  const uint64_t duplicates = server_.device().Counter("duplicate_request");

  ExpectCounted("sent_pkts", packet);
  ExpectCounted("sent_pkts", packet);

  EXPECT_TRUE(server_.device().CounterReaches("duplicate_request", duplicates + 1));
  EXPECT_EQ(server_.State(), IBV_QPS_RTS);
}

TEST_F(PacketTest, AFlushInTheMiddleOfAMessageIsInvalid) {
  sender_.Send(Join({Bth(kWriteFirst), Reth(target_, kSize), Bytes(kMtu)}));

  ExpectInvalidRequest(Join({Bth(kFlush, kPsn + 1), GlobalFeth(), Reth(target_, 8)}));
}

TEST_F(PacketTest, AnAtomicWriteInTheMiddleOfAMessageIsInvalid) {
  sender_.Send(Join({Bth(kWriteFirst), Reth(target_, kSize), Bytes(kMtu)}));

  ExpectInvalidRequest(Join({Bth(kAtomicWrite, kPsn + 1), Reth(target_, 8), Bytes(8, 1)}));
  EXPECT_TRUE(target_.IsZero());
}

TEST_F(PacketTest, AnAtomicWriteOfSixteenBytesIsInvalid) {
  ExpectInvalidRequest(Join({Bth(kAtomicWrite), Reth(target_, 16), Bytes(8, 1)}));
  EXPECT_TRUE(target_.IsZero());
}

TEST_F(PacketTest, AFlushOfMoreThanTwoGigabytesIsInvalidWhateverTheKey) {
  ExpectInvalidRequest(Join({Bth(kFlush), GlobalFeth(), Reth(target_.WithBadKey(), 0x8000'0001)}));
}

TEST_F(PacketTest, AWriteCannotOutgrowItsDeclaredLength) {
  const Slice tail = target_.Part(kSize - 8, 8);

  ExpectInvalidRequest(Join({Bth(kWriteOnly), Reth(tail, 8), Bytes(64, 1)}));
  EXPECT_TRUE(target_.Part(kSize, kPage - kSize).IsZero());
}

TEST_F(PacketTest, ALongWriteCannotOutgrowItsDeclaredLength) {
  const Slice tail = target_.Part(kSize - kMtu - 4, kMtu + 4);
  sender_.Send(Join({Bth(kWriteFirst), Reth(tail, tail.size), Bytes(kMtu, 1)}));

  ExpectInvalidRequest(Join({Bth(kWriteMiddle, kPsn + 1), Bytes(kMtu, 1)}));
  EXPECT_TRUE(target_.Part(kSize, kPage - kSize).IsZero());
}

TEST_F(PacketTest, AWriteOfNoBytesCannotCarryAny) {
  ExpectInvalidRequest(Join({Bth(kWriteOnly), Reth(target_.WithBadKey(), 0), Bytes(8, 1)}));
  EXPECT_TRUE(target_.IsZero());
}

TEST_F(PacketTest, OneOfAnotherTransportIsStray) {
  ExpectCounted("stray_pkts", Join({Bth(kUc | kWriteOnly), Reth(target_, 8), Bytes(8, 1)}));
  ExpectCounted("stray_pkts",
                Join({Bth(kXrc | kWriteOnly), Bytes(4), Reth(target_, 8), Bytes(8, 1)}));

  ExpectNoEffect();
}

TEST_F(PacketTest, NoRandomOneReachesOutsideTheMr) {
  std::mt19937 random(1);
  const auto pick = [&](std::initializer_list<uint32_t> values) {
    return values.begin()[random() % values.size()];
  };
  const Bytes marker = Join({Bth(kReserved), Bytes(4)});
  for (int round = 0; round < 500; ++round) {
    server_.MoveTo(IBV_QPS_RESET);
    server_.Connect(absent_.address());
    server_.Receive(target_.Part(kSize - 16, 16));
    for (uint32_t psn = kPsn; psn < kPsn + 3; ++psn) {
      const Slice start = target_.Part(pick({0, kSize - kMtu, kSize - 8, kSize - 1, kSize}), 0);
      sender_.Send(
          Join({Bth(random() % 32, psn),
                pick({0, 1, 1}) != 0 ? Reth(start, pick({0, 8, kMtu, kSize, UINT32_MAX})) : Bytes(),
                Bytes(pick({0, 4, 8, 12, kMtu, kMtu + 4, 9000}), 0xee)}));
    }
    ExpectCounted("malformed_pkts", marker);  // Keeps the socket's buffer from overflowing.

    ASSERT_TRUE(target_.Part(kSize, kPage - kSize).IsZero()) << "round " << round;
    while (server_.HasCompletion()) continue;
    while (server_.device().HasEvent()) server_.device().NextEvent();
  }
  EXPECT_FALSE(target_.IsZero()) << "no packet got as far as the memory";
}

class UcPacketTest : public PacketTest {
 protected:
  UcPacketTest() : PacketTest(IBV_QPT_UC) { server_.Receive(target_.Part(0, 3 * kMtu), 1); }

  void Send(Opcode opcode, uint32_t offset, const Bytes& rest) const {
    sender_.Send(Join({Bth(kUc | opcode, kPsn + offset), rest}));
  }

  // The one receive must still be there, for a message with any PSN.
  void ExpectTheNextMessageArrives() const {
    Send(kSendOnly, 1000, Bytes(8, 0x77));
    EXPECT_THAT(server_.NextCompletion(), testing::AllOf(Completes(1), Succeeded(IBV_WC_RECV, 8)));
    EXPECT_EQ(target_.Word(), 0x7777'7777'7777'7777);
    EXPECT_TRUE(target_.Part(3 * kMtu, kMtu).IsZero());
    EXPECT_FALSE(server_.device().HasEvent());
  }
};

TEST_F(UcPacketTest, AMessageWithAGapIsDropped) {
  Send(kSendFirst, 0, Bytes(kMtu, 1));
  Send(kSendLast, 2, Bytes(kMtu, 3));
  Send(kSendMiddle, 1, Bytes(kMtu, 2));
  Send(kSendLast, 2, Bytes(kMtu, 3));

  ExpectTheNextMessageArrives();
}

TEST_F(UcPacketTest, AMessageWithoutItsStartIsDropped) {
  Send(kSendMiddle, 0, Bytes(kMtu, 2));
  Send(kSendLast, 1, Bytes(kMtu, 3));
  Send(kWriteLast, 2, Bytes(kMtu, 3));

  ExpectTheNextMessageArrives();
}

TEST_F(UcPacketTest, AMessageWithoutItsEndGivesWayToTheNext) {
  Send(kSendFirst, 0, Bytes(kMtu, 1));

  ExpectTheNextMessageArrives();
}

TEST_F(UcPacketTest, AWriteWithAGapPlacesNothingBehindIt) {
  Send(kWriteFirst, 0, Join({Reth(target_.Part(kMtu, 0), 3 * kMtu), Bytes(kMtu, 1)}));
  Send(kWriteLast, 2, Bytes(kMtu, 3));

  ExpectTheNextMessageArrives();
  EXPECT_TRUE(target_.Part(2 * kMtu, kMtu).IsZero());
}

TEST_F(UcPacketTest, AWriteThatOutgrowsItsDeclaredLengthIsDropped) {
  Send(kWriteOnly, 0, Join({Reth(target_.Part(3 * kMtu, 0), 8), Bytes(16, 1)}));

  ExpectTheNextMessageArrives();
}

class UdPacketTest : public PacketTest {
 protected:
  UdPacketTest() : PacketTest(IBV_QPT_UD) { server_.Receive(target_); }

  Bytes Datagram(uint32_t source_qpn) const {
    return Join(
        {Bth(kUd | kSendOnly), BigEndian(kDefaultQkey, 4), BigEndian(source_qpn, 4), Bytes(8, 1)});
  }
};

TEST_F(UdPacketTest, TheGrhTellsTheSenderFromTheReceiver) {
  Sender(kOtherLoopback).Send(Datagram(0xabcdef));

  const ibv_wc received = server_.NextCompletion();
  ASSERT_THAT(received, Succeeded(IBV_WC_RECV, kGrh + 8));
  EXPECT_EQ(received.src_qp, 0xabcdef);
  EXPECT_EQ(Bytes(target_.data + kGrh - 8, target_.data + kGrh),
            Join({BigEndian(kOtherLoopback, 4), BigEndian(INADDR_LOOPBACK, 4)}));
}

TEST_F(UdPacketTest, MalformedAndForeignOnesTakeNoReceive) {
  Bytes other_partition = Datagram(1);
  other_partition[3] = 0x01;

  ExpectCounted("malformed_pkts", Join({Bth(kUd | kSendOnly), Bytes(4)}));
  ExpectCounted("malformed_pkts", Join({Bth(kUd | kSendFirst), Bytes(8 + kMtu)}));
  ExpectCounted("stray_pkts", Join({Bth(kSendOnly), Bytes(8, 1)}));
  sender_.Send(other_partition);
  sender_.Send(Datagram(2));

  EXPECT_EQ(server_.NextCompletion().src_qp, 2);
}

}  // namespace
}  // namespace urxe::test
