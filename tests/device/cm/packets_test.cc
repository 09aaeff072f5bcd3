// MADs that no connection manager would send, from a plain UDP socket to this run's own port.
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdlib>
#include <random>
#include <stdexcept>
#include <string>

#include "tests/harness/cm.h"

namespace urxe::test {
namespace {

// Encoded here, so that a slip in emulator/wire cannot hide itself.
enum Attribute : uint16_t { kRequest = 0x10, kMra = 0x11, kLookupReply = 0x18 };

// Offsets in a packet.
constexpr size_t kOpcode = 0;
constexpr size_t kQkey = 12;
constexpr size_t kMad = 20;
constexpr size_t kMessage = kMad + 24;
constexpr size_t kIpVersion = kMessage + 141;
constexpr size_t kPacketSize = kMad + 256;

class Packet {
 public:
  Packet& Add(uint64_t big_endian, size_t size) {
    while (size-- > 0) bytes.push_back(big_endian >> (8 * size));
    return *this;
  }
  Packet& Skip(size_t size) {
    bytes.resize(bytes.size() + size);
    return *this;
  }

  Bytes bytes;
};

Packet Headers(uint16_t attribute) {
  Packet packet;
  packet.Add(0x6400'ffff, 4).Add(1, 4).Add(0, 4);  // A UD SEND to QP 1.
  packet.Add(0x8001'0000, 4).Add(1, 4);            // The Q_Key and the source QP.
  packet.Add(0x0107'0203, 4).Skip(4).Add(1, 8).Add(attribute, 2).Skip(6);
  return packet;
}

// Each one asks for a connection of its own, from and to 127.0.0.1.
Bytes RequestTo(const Id& listener) {
  static uint32_t serial = 0x100;
  ++serial;
  Packet packet = Headers(kRequest);
  packet.Add(serial, 4).Skip(4).Add(RDMA_PS_TCP << 16 | listener.local().port(), 8);
  packet.Add(0x1234, 8).Skip(8).Add(serial, 3);          // The GUID and the QPN.
  packet.Add(1, 1).Add(1, 4).Add(0xa0, 4).Add(0xa7, 4);  // Depths and timeouts.
  packet.Add(0xffff'37f0, 4).Add(0xffff'ffff, 4);        // P_Key, MTU and LIDs.
  for (int gid = 0; gid < 2; ++gid) packet.Skip(10).Add(0xffff, 2).Add(INADDR_LOOPBACK, 4);
  packet.Skip(4).Add(0x0040'0088, 4).Skip(44);  // The rest of the path, and no alternate.
  packet.Add(0x0040, 2).Add(50000, 2);          // The IP version and the source port.
  for (int address = 0; address < 2; ++address) packet.Skip(12).Add(INADDR_LOOPBACK, 4);
  return packet.Skip(kConnectData).bytes;
}

uint32_t Crc32(const Bytes& bytes) {
  uint32_t crc = UINT32_MAX;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320);
  }
  return ~crc;
}

class MadTest : public testing::Test {
 protected:
  MadTest() {
    const char* port = getenv("URXE_PORT");
    if (port == nullptr) throw std::runtime_error("this test needs `urxe run`");
    fabric_ = source_.WithPort(std::stoi(port));
    // This sets Don't Fragment and makes the identification 0. The ICRC covers both.
    constexpr int kMode = IP_PMTUDISC_DO;
    socklen_t size = sizeof(sockaddr_in);
    Check(setsockopt(socket_.get(), IPPROTO_IP, IP_MTU_DISCOVER, &kMode, sizeof(kMode)) == 0 &&
              bind(socket_.get(), source_.get(), size) == 0 &&
              getsockname(socket_.get(), source_.get(), &size) == 0,
          "setting up a UDP socket");
  }

  uint32_t Icrc(const Bytes& packet) const {
    const size_t udp_length = 8 + packet.size() + 4;
    Packet covered;
    covered.Add(UINT64_MAX, 8).Add(0x45ff, 2).Add(20 + udp_length, 2).Add(0x4000'ff11'ffff, 8);
    covered.Add(INADDR_LOOPBACK, 4).Add(INADDR_LOOPBACK, 4);
    covered.Add(source_.port(), 2).Add(fabric_.port(), 2).Add(udp_length, 2).Add(0xffff, 2);
    for (size_t i = 0; i < packet.size(); ++i) covered.Add(i == 4 ? 0xff : packet[i], 1);
    return Crc32(covered.bytes);
  }

  void Send(Bytes packet) {
    const uint32_t icrc = Icrc(packet);
    for (int shift = 0; shift < 32; shift += 8) packet.push_back(icrc >> shift);
    Check(sendto(socket_.get(), packet.data(), packet.size(), 0, fabric_.get(),
                 sizeof(sockaddr_in)) >= 0,
          "sendto");
  }

  // Returns when all that was sent before has been dealt with.
  void Settle() {
    Send(RequestTo(marker_));
    marker_.NextRequest();
  }

  void ExpectMalformed(const Bytes& packet) {
    const uint64_t before = device_.Counter("malformed_pkts");
    Send(packet);
    ASSERT_TRUE(device_.CounterReaches("malformed_pkts", before + 1));
    EXPECT_FALSE(listener_.channel().HasEvent());
  }

  static constexpr int kBacklog = 4;

  const Device device_;
  const Id listener_ = Listener(DeviceAddress(), kBacklog);
  const Id marker_ = Listener();
  const Fd socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  SocketAddress source_{"127.0.0.1"};
  SocketAddress fabric_;
};

TEST_F(MadTest, AProperRequestIsReported) {
  Bytes request = RequestTo(listener_);
  request.back() = 42;

  Send(request);

  const Id server = listener_.NextRequest();
  EXPECT_EQ(server.peer(), SocketAddress("127.0.0.1", 50000));
  EXPECT_EQ(server.request().data.back(), 42);
}

TEST_F(MadTest, ARepeatedRequestIsReportedOnce) {
  const Bytes request = RequestTo(listener_);
  Send(request);
  const Id server = listener_.NextRequest();

  Send(request);

  Settle();
  EXPECT_FALSE(listener_.channel().HasEvent());
}

TEST_F(MadTest, EveryTruncationIsDroppedAndCounted) {
  for (size_t size = kQkey; size < kPacketSize; size += 4) {
    SCOPED_TRACE(size);
    Bytes request = RequestTo(listener_);
    request.resize(size);

    ASSERT_NO_FATAL_FAILURE(ExpectMalformed(request));
  }
}

TEST_F(MadTest, AWrongHeaderIsDroppedAndCounted) {
  const struct {
    const char* field;
    size_t offset;
    uint8_t value;
  } cases[] = {{"opcode", kOpcode, 0x04},      {"Q_Key", kQkey, 0x7f},
               {"base version", kMad, 0x7f},   {"class", kMad + 1, 0x7f},
               {"class version", kMad + 2, 9}, {"method", kMad + 3, 0x7f},
               {"attribute", kMad + 17, 0x7f}};
  for (const auto& [field, offset, value] : cases) {
    SCOPED_TRACE(field);
    Bytes request = RequestTo(listener_);
    request[offset] = value;

    ExpectMalformed(request);
  }
}

TEST_F(MadTest, ARequestOfAnUnknownIpVersionIsNotReported) {
  Bytes request = RequestTo(listener_);
  request[kIpVersion] = 0x50;

  Send(request);

  Settle();
  EXPECT_FALSE(listener_.channel().HasEvent());
}

TEST_F(MadTest, AFloodIsBoundedByTheBacklog) {
  for (int burst = 0; burst < 100; ++burst) {
    for (int i = 0; i < 20; ++i) Send(RequestTo(listener_));
    Settle();  // Keeps the socket's buffer from overflowing.
  }

  int reported = 0;
  for (; listener_.channel().HasEvent(); ++reported) listener_.NextRequest();
  EXPECT_EQ(reported, kBacklog);
  auto [client, server] = Complete(Connecting(listener_.local()), listener_);
  EXPECT_TRUE(CarriesData(client, server));
}

TEST_F(MadTest, RandomMessagesLeaveAConnectionAlone) {
  auto [client, server] = Connected();
  std::mt19937 random(1);

  for (int burst = 0; burst < 200; ++burst) {
    for (uint16_t attribute = kMra; attribute <= kLookupReply; ++attribute) {
      Packet packet = Headers(attribute);
      while (packet.bytes.size() < kPacketSize) packet.Add(random(), 4);
      Send(packet.bytes);
    }
    Settle();
  }

  EXPECT_FALSE(client.channel().HasEvent());
  EXPECT_FALSE(server.channel().HasEvent());
  EXPECT_TRUE(CarriesData(client, server));
}

}  // namespace
}  // namespace urxe::test
