#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/link/udp_receiver.h"
#include "emulator/link/udp_sender.h"
#include "emulator/link/udp_socket.h"

namespace urxe::link {
namespace {

using Data = std::vector<std::byte>;

wire::Address V4(uint8_t host) {
  const std::array<uint8_t, 4> bytes = {127, 0, 0, host};
  return wire::Address::FromV4(bytes.data());
}

bool Set(const Fd& socket, int level, int option, int value) {
  return setsockopt(*socket, level, option, &value, sizeof(value)) == 0;
}

bool AwaitReadable(const Fd& socket) {
  pollfd watched{*socket, POLLIN};
  return poll(&watched, 1, /*timeout=*/20'000) == 1;
}

bool HasIpv6() {
  const Fd probe(socket(AF_INET6, SOCK_DGRAM, 0));
  const sockaddr_in6 loopback{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  return bind(*probe, reinterpret_cast<const sockaddr*>(&loopback), sizeof(loopback)) == 0;
}

// A group of two sockets on loopback. The first also sends.
class UdpTest : public testing::Test, private Listener {
 protected:
  // Queues a SEND whose bytes are its own, to a QP of this range.
  void Queue(uint32_t range, size_t size) {
    const Data payload(size, static_cast<std::byte>(++packets_));
    const wire::MutableBytes buffer = sender_.Buffer();
    const size_t encoded = wire::Encode({.opcode = wire::OpcodeByCode(0x04),
                                         .destination = wire::Qpn{range * kQpnsPerRange + packets_},
                                         .payload = payload},
                                        buffer);
    sent_.at(range).emplace_back(buffer.data(), buffer.data() + encoded);
    sender_.Queue(route_, encoded);
  }

  // Sends what is queued, and expects each socket to get its packets, in order.
  void ExpectDelivery() {
    sender_.Transmit();
    for (size_t range = 0; range < sockets_.size(); ++range) {
      while (received_.size() < sent_[range].size()) {
        ASSERT_TRUE(AwaitReadable(sockets_[range]));
        receiver_.Receive(*sockets_[range], *this);
      }
      EXPECT_TRUE(std::exchange(received_, {}) == std::exchange(sent_[range], {})) << range;
      EXPECT_FALSE(receiver_.Receive(*sockets_[range], *this));
    }
  }

  void ExpectBatchesOfEveryShapeToArrive() {
    // More segments than a batch takes, more bytes than it takes, and sizes that end one.
    for (int i = 0; i < 70; ++i) Queue(1, 16);
    ExpectDelivery();
    for (int i = 0; i < 20; ++i) Queue(1, wire::kMaxPayload);
    ExpectDelivery();
    for (const size_t size : {256, 256, 3, 256, 1024, 0, 0}) Queue(1, size);
    ExpectDelivery();
    EXPECT_EQ(bad_icrcs_, 0);
  }

  // Sends past the link, which would seal the bytes.
  void SendRaw(const Data& bytes) {
    const sockaddr_in to{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(sendto(*sockets_[0], bytes.data(), bytes.size(), 0,
                     reinterpret_cast<const sockaddr*>(&to), sizeof(to)),
              bytes.size());
  }

  const uint16_t port_ = FindPortFree("lo", 0).value();
  const std::array<Fd, 2> sockets_ = {JoinSocketGroup("lo", port_).value(),
                                      JoinSocketGroup("lo", port_).value()};
  UdpSender sender_{*sockets_[0], port_};
  UdpReceiver receiver_ = UdpReceiver::Create(port_).value();
  wire::Route route_{V4(2), V4(3)};
  int bad_icrcs_ = 0;
  int runts_ = 0;

 private:
  void OnFrame(const Frame& frame) override {
    if (frame.damaged || frame.packet.empty()) {
      ++(frame.damaged ? bad_icrcs_ : runts_);
      return;
    }
    EXPECT_TRUE(frame.route == route_);
    received_.emplace_back(frame.packet.begin(), frame.packet.end());
  }

  uint32_t packets_ = 1;  // Each goes to a QP of its own, after the two special ones.
  std::array<std::vector<Data>, 2> sent_;
  std::vector<Data> received_;
};

TEST_F(UdpTest, BatchesArriveOverIpv4) { ExpectBatchesOfEveryShapeToArrive(); }

TEST_F(UdpTest, BatchesArriveOverIpv6) {
  if (!HasIpv6()) GTEST_SKIP() << "loopback has no IPv6 address";
  route_.source = route_.destination = wire::Address::FromV6(&in6addr_loopback);
  ExpectBatchesOfEveryShapeToArrive();
}

TEST_F(UdpTest, PacketsGoSinglyWhereTheKernelRefusesToSegment) {
  // It segments only for sockets that checksum.
  ASSERT_TRUE(Set(sockets_[0], SOL_SOCKET, SO_NO_CHECK, 1));
  ExpectBatchesOfEveryShapeToArrive();
}

TEST_F(UdpTest, EachPacketIsSteeredByTheRangeOfItsQpn) {
  for (int i = 0; i < 60; ++i) Queue(i / 3 % 2, 64);
  ExpectDelivery();
}

TEST_F(UdpTest, EachSegmentIsSealedWithTheIdentificationThatTheKernelGivesIt) {
  Set(sockets_[1], IPPROTO_UDP, UDP_GRO, 0);
  int segment_size = 0;
  socklen_t size = sizeof(segment_size);
  if (getsockopt(*sockets_[0], IPPROTO_UDP, UDP_SEGMENT, &segment_size, &size) != 0) {
    GTEST_SKIP() << "the kernel has no UDP_SEGMENT";
  }
  for (int i = 0; i < 3; ++i) Queue(1, 64);
  sender_.Transmit();

  for (uint16_t identification = 0; identification < 3; ++identification) {
    Data datagram(wire::kBthSize + 64 + wire::kIcrcSize);
    ASSERT_TRUE(AwaitReadable(sockets_[1]));
    ASSERT_EQ(recv(*sockets_[1], datagram.data(), datagram.size(), MSG_TRUNC), datagram.size());
    Data sealed = datagram;
    wire::SealDatagram({route_.source, route_.destination, port_, port_, identification}, sealed);
    EXPECT_TRUE(datagram == sealed) << identification;
  }
}

TEST_F(UdpTest, DamagedAndShortDatagramsAreToldApart) {
  for (const size_t size : {0, 7, 15, 64}) SendRaw(Data(size));
  Queue(0, 64);
  ExpectDelivery();
  EXPECT_EQ(runts_, 3);
  EXPECT_EQ(bad_icrcs_, 1);
}

TEST_F(UdpTest, DrainDiscardsWhatIsWaiting) {
  SendRaw(Data(64));
  ASSERT_TRUE(AwaitReadable(sockets_[0]));
  Drain(*sockets_[0]);
  Queue(0, 64);
  ExpectDelivery();
  EXPECT_EQ(bad_icrcs_, 0);
}

TEST_F(UdpTest, PortOfAGroupIsNotFree) {
  const Result<uint16_t> port = FindPortFree("lo", port_);
  ASSERT_FALSE(port);
  EXPECT_EQ(port.error().error, EADDRINUSE);
}

}  // namespace
}  // namespace urxe::link
