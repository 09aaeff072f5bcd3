#include <algorithm>
#include <random>
#include <set>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/wire/icrc.h"
#include "emulator/wire/packet.h"
#include "emulator/wire/testdata/captures.h"

namespace urxe::wire {
namespace {

using Data = std::vector<std::byte>;

Data Encoded(const Packet& packet) {
  Data bytes(kMaxPacketSize, std::byte{0xee});
  bytes.resize(Encode(packet, bytes));
  return bytes;
}

// Without its payload, which would dangle.
Packet Recorded(const std::string& name, size_t index) {
  Packet packet = Parse(ReadCapture(name).at(index).WithoutIcrc()).value();
  packet.payload = {};
  return packet;
}

std::vector<const Opcode*> AllOpcodes() {
  std::vector<const Opcode*> opcodes;
  for (int code = 0; code < 256; ++code) {
    if (const Opcode* opcode = OpcodeByCode(code)) opcodes.push_back(opcode);
  }
  return opcodes;
}

TEST(CaptureTest, EveryPacketPassesTheIcrcCheckWithoutItsIdentification) {
  const std::vector<Captured> packets = ReadAllCaptures();
  ASSERT_EQ(packets.size(), 143);
  for (Captured packet : packets) {
    packet.envelope.identification = 0;
    EXPECT_TRUE(IcrcMatches(packet.envelope, packet.datagram)) << packet.origin;
  }
}

TEST(CaptureTest, SealingGivesTheRecordedIcrcAndOnlyFlushHasTwo) {
  for (const Captured& packet : ReadAllCaptures()) {
    Data sealed = packet.datagram;
    std::fill(sealed.end() - kIcrcSize, sealed.end(), std::byte{0});
    SealDatagram(packet.envelope, sealed, FlushIcrc::kLinuxRxe);
    EXPECT_TRUE(sealed == packet.datagram) << packet.origin;

    SealDatagram(packet.envelope, sealed, FlushIcrc::kStandard);
    EXPECT_EQ(sealed != packet.datagram, sealed[0] == std::byte{0x1c}) << packet.origin;
    EXPECT_TRUE(IcrcMatches(packet.envelope, sealed)) << packet.origin;
  }
}

TEST(CaptureTest, EveryPacketEncodesToTheBytesThatItWasParsedFrom) {
  for (const Captured& captured : ReadAllCaptures()) {
    const Bytes bytes = captured.WithoutIcrc();
    EXPECT_TRUE(std::ranges::equal(Encoded(Parse(bytes).value()), bytes)) << captured.origin;
  }
}

TEST(CaptureTest, FieldsMeanWhatLinuxMeant) {
  const Packet flush = Recorded("rc_flush_global_mr", 0);
  EXPECT_EQ(flush.opcode->operation, Operation::kFlush);
  EXPECT_EQ(flush.destination, Qpn{0x1c});
  EXPECT_EQ(flush.psn, Psn(0x1000));
  EXPECT_TRUE(flush.ack_request);
  EXPECT_EQ(flush.placement, kPlaceGlobal);
  EXPECT_EQ(flush.selectivity, kSelectRegion);
  EXPECT_EQ(flush.address, 0x7fbddb1d0040);
  EXPECT_EQ(flush.rkey, 0xd19);
  EXPECT_EQ(flush.length, 256);
  EXPECT_EQ(Recorded("pmem_flush_persistent_range", 0).placement, kPlacePersistent);

  EXPECT_EQ(Recorded("rc_cmp_swap", 0).swap_add, 0x1122334455667788);
  EXPECT_EQ(Recorded("rc_cmp_swap", 0).compare, 0xf8f9fafbfcfdfeff);
  EXPECT_EQ(Recorded("rc_cmp_swap", 1).original, 0xf8f9fafbfcfdfeff);
  EXPECT_EQ(Recorded("rc_cmp_swap", 1).msn, 1);
  EXPECT_EQ(Recorded("rc_write_imm", 0).immediate, 0xdeadbeef);
  EXPECT_EQ(Recorded("ud_send_imm", 0).qkey, 0x11111111);

  const Syndrome nak = Recorded("rc_nak_remote_access", 1).syndrome;
  EXPECT_EQ(nak.kind, AckKind::kNak);
  EXPECT_EQ(Nak{nak.detail}, Nak::kAccess);
}

TEST(CaptureTest, DamageIsCaughtExceptInTheByteThatSwitchesChange) {
  constexpr size_t kCongestionByte = 4;
  int damaged = 0;
  int missed = 0;
  for (Captured packet : ReadAllCaptures()) {
    for (size_t at = 0; at < packet.datagram.size(); ++at) {
      const auto bit = static_cast<std::byte>(1 << (damaged++ % 8));
      packet.datagram[at] ^= bit;
      const bool accepted = IcrcMatches(packet.envelope, packet.datagram);
      packet.datagram[at] ^= bit;
      if (at != kCongestionByte) {
        missed += accepted ? 1 : 0;
      } else if (packet.datagram[0] != std::byte{0x1c}) {  // Linux's FLUSH covers it after all.
        EXPECT_TRUE(accepted) << packet.origin;
      }
    }
    ++packet.envelope.source_port;
    EXPECT_FALSE(IcrcMatches(packet.envelope, packet.datagram)) << packet.origin;
  }
  // Not knowing the identification lets one damaged packet in 65,536 through.
  EXPECT_LE(missed, 1) << "of " << damaged;
}

TEST(IcrcTest, CoversTheIpv6AddressesAndHasNoIdentificationThere) {
  Envelope envelope{{{0xfd, 1}}, {{0xfd, 2}}, kRoceV2Port, kRoceV2Port, /*identification=*/7};
  Data datagram(kBthSize + kIcrcSize);
  SealDatagram(envelope, datagram);

  envelope.identification = 0;
  EXPECT_TRUE(IcrcMatches(envelope, datagram));
  EXPECT_FALSE(IcrcMatches(envelope, Bytes(datagram).first(kBthSize)));
  envelope.destination.bytes[5] = 1;
  EXPECT_FALSE(IcrcMatches(envelope, datagram));
}

TEST(PacketTest, PayloadOfAnySizeIsPaddedAndComesBack) {
  for (const size_t size : {0, 1, 2, 3, 4, 4095, 4096}) {
    const Data payload(size, std::byte{7});
    const Data bytes = Encoded({.opcode = OpcodeByCode(0x0b), .payload = payload});
    EXPECT_EQ(bytes.size(), 32 + (size + 3) / 4 * 4);
    EXPECT_TRUE(std::ranges::equal(Parse(bytes).value().payload, payload)) << size;
  }
}

TEST(PacketTest, WrongSizesAndVersionsAreMalformed) {
  for (const Opcode* opcode : AllOpcodes()) {
    SCOPED_TRACE(opcode->name);
    Data bytes = Encoded({.opcode = opcode});
    ASSERT_EQ(bytes.size(), opcode->HeaderSize());
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_FALSE(Parse(Data(bytes.data(), bytes.data() + size)));
    }
    bytes.resize(opcode->HeaderSize() + 4);
    EXPECT_EQ(Parse(bytes).has_value(), opcode->Has(kPayload));
    bytes.resize(opcode->HeaderSize() + kMaxPayload + 4);
    EXPECT_FALSE(Parse(bytes));

    bytes.resize(opcode->HeaderSize());
    bytes[1] = std::byte{0x10};  // Padding, but nothing to pad.
    EXPECT_FALSE(Parse(bytes));
    bytes[1] = std::byte{0x01};
    EXPECT_FALSE(Parse(bytes));
  }
}

TEST(PacketTest, ATrainIsItsPacketsInOrder) {
  Data payload(size_t{3} * 256);
  for (size_t i = 0; i < payload.size(); ++i) payload[i] = static_cast<std::byte>(i / 256);
  const Data bytes = Encoded(
      {.opcode = OpcodeByCode(0x07), .ack_request = true, .psn = Psn(kMask24), .payload = payload});

  const Packet train = Parse(bytes, 3).value();

  for (uint32_t i = 0; i < 3; ++i) {
    const Data own(256, static_cast<std::byte>(i));
    EXPECT_TRUE(Encoded(train.Part(i)) == Encoded({.opcode = train.opcode,
                                                   .ack_request = i == 2,
                                                   .psn = Psn(kMask24) + i,
                                                   .payload = own}));
  }
}

TEST(PacketTest, OnlyEqualMiddlePacketsOfAReliableMessageMakeATrain) {
  for (const Opcode* opcode : AllOpcodes()) {
    Data bytes = Encoded({.opcode = opcode});
    bytes.resize(bytes.size() + kMaxTrainPayload);
    EXPECT_EQ(Parse(bytes, 4).has_value(),
              opcode->position == Position::kMiddle && opcode->Transport() != Service::kUc)
        << opcode->name;
    for (const uint8_t count : {0, 1, 2, 5}) EXPECT_FALSE(Parse(bytes, count)) << opcode->name;
  }
}

TEST(PacketTest, GarbageIsRefusedOrParsedWithinItsBytes) {
  std::mt19937 random(1);
  int parsed = 0;
  for (int i = 0; i < 20'000; ++i) {
    Data bytes(random() % 16 * 4 + (i % 8 == 0 ? random() % 4 : 0));
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    if (bytes.size() > 1 && i % 4 != 0) {
      bytes[0] &= std::byte{0x3f};
      bytes[1] &= std::byte{0xf0};
    }
    const std::optional<Packet> packet = Parse(bytes);
    if (!packet) continue;
    ++parsed;
    ASSERT_LE(packet->payload.data() + packet->payload.size(), bytes.data() + bytes.size());
    // Reserved bits are dropped once, and nothing after that.
    const Data clean = Encoded(*packet);
    ASSERT_EQ(clean.size(), bytes.size()) << i;
    ASSERT_TRUE(Encoded(Parse(clean).value()) == clean) << i;
  }
  EXPECT_GT(parsed, 1000);
}

TEST(OpcodeTest, TableIsConsistent) {
  std::set<std::string_view> names;
  for (const Opcode* opcode : AllOpcodes()) {
    SCOPED_TRACE(opcode->name);
    const auto named = [&](std::string_view part) {
      return std::string_view(opcode->name).find(part) != std::string_view::npos;
    };
    EXPECT_TRUE(names.insert(opcode->name).second);
    EXPECT_EQ(OpcodeFor(opcode->Transport(), opcode->operation, opcode->position,
                        opcode->headers & (kImmediate | kIeth)),
              opcode);
    EXPECT_EQ(opcode->IsFirst(), !named("MIDDLE") && !named("LAST"));
    EXPECT_EQ(opcode->IsLast(), !named("MIDDLE") && !named("FIRST"));
    EXPECT_EQ(opcode->IsResponse(), named("RESPONSE") || named("ACKNOWLEDGE"));
    EXPECT_EQ(opcode->Has(kImmediate), named("IMM"));
    EXPECT_EQ(opcode->Has(kDeth), opcode->Transport() == Service::kUd);
    EXPECT_LE(opcode->HeaderSize() + (opcode->Has(kPayload) ? kMaxPayload : 0), kMaxPacketSize);
  }
  EXPECT_EQ(OpcodeFor(Service::kUc, Operation::kFlush), nullptr);
  EXPECT_EQ(OpcodeFor(Service::kRc, Operation::kSend, Position::kFirst, kImmediate),
            OpcodeByCode(0x00));
}

TEST(PsnTest, WrapsAndMeasuresTheShorterWayRound) {
  const Psn last(kMask24);
  EXPECT_EQ(last + 1, Psn(0));
  EXPECT_EQ(Psn(0).Previous(), last);
  EXPECT_EQ(Psn(2) - last, 3);
  EXPECT_EQ(last - Psn(2), -3);
  EXPECT_EQ(Psn(0x7fffff) - Psn(0), 0x7fffff);
  EXPECT_EQ(Psn(0x800000) - Psn(0), -0x800000);
}

}  // namespace
}  // namespace urxe::wire
