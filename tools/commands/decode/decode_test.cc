#include <endian.h>
#include <zlib.h>

#include <algorithm>
#include <random>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <pcap/dlt.h>

#include "emulator/wire/cm_message.h"
#include "tools/commands/decode/capture.h"
#include "tools/commands/decode/decoder.h"

namespace urxe::decode {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using wire::Packet;
using Buffer = std::vector<std::byte>;

constexpr uint16_t kOtherPort = 23456;
constexpr size_t kIpv4AndUdp = wire::kIpv4Size + wire::kUdpSize;

Buffer operator+(Buffer a, const Buffer& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Buffer FromHex(const std::string& hex) {
  Buffer bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes.push_back(static_cast<std::byte>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  return bytes;
}

Buffer Encoded(uint8_t opcode, Packet packet = {}, size_t payload = 0) {
  const Buffer data(payload, std::byte{0xab});
  packet.opcode = wire::OpcodeByCode(opcode);
  packet.payload = data;
  Buffer bytes(wire::kMaxPacketSize + 8);
  bytes.resize(wire::Encode(packet, bytes));
  return bytes;
}

Buffer Encoded(const wire::CmMessage& message) {
  Buffer bytes(wire::kCmPacketSize);
  wire::EncodeCm(message, wire::Psn(), bytes);
  return bytes;
}

struct Way {
  wire::Address address = wire::Address::LoopbackV4();
  uint16_t port = wire::kRoceV2Port;
  wire::FlushIcrc flush_icrc = wire::FlushIcrc::kStandard;
};

// An IP packet with these packets as a batch, sealed as our sender does it.
Buffer Ip(const std::vector<Buffer>& packets, const Way& way = {}) {
  Buffer udp(wire::kUdpSize);
  for (uint16_t id = 0; Buffer packet : packets) {
    packet.resize(packet.size() + wire::kIcrcSize);
    wire::SealDatagram({way.address, way.address, way.port, way.port, id++}, packet,
                       way.flush_icrc);
    udp = udp + packet;
  }
  wire::StoreBig<6>(udp.data(), (uint64_t{way.port} << 16 | way.port) << 16 | udp.size());
  const wire::Bytes address = std::as_bytes(std::span(way.address.bytes));
  const Buffer own(way.address.IsV4() ? address.end() - 4 : address.begin(), address.end());
  const std::string header =
      way.address.IsV4() ? fmt::format("4500{:04x}0000400040110000", wire::kIpv4Size + udp.size())
                         : fmt::format("60000000{:04x}1140", udp.size());
  return FromHex(header) + own + own + udp;
}

std::string Text(const Buffer& frame, int link_type = DLT_RAW, size_t snaplen = SIZE_MAX) {
  // A copy, so that a sanitizer sees a read past the snaplen.
  const Buffer captured(frame.begin(), frame.begin() + std::min(snaplen, frame.size()));
  return Decoder().Decode({link_type, captured, frame.size()});
}

std::string TextOf(const Buffer& packet) { return Text(Ip({packet})); }

std::vector<std::string> Lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Buffer With(Buffer bytes, size_t offset, uint8_t value) {
  bytes.at(offset) = std::byte{value};
  return bytes;
}

TEST(HeadersTest, EveryOpcodeShowsEveryFieldOfItsHeadersAndNoOther) {
  const Packet packet{.solicited = true,
                      .migrated = true,
                      .ack_request = true,
                      .pkey = 0x8001,
                      .destination = wire::Qpn{0x123},
                      .psn = wire::Psn(77),
                      .xrc_srq = 1,
                      .qkey = 2,
                      .source = wire::Qpn{3},
                      .placement = 2,
                      .selectivity = 1,
                      .address = 4,
                      .rkey = 5,
                      .length = 6,
                      .swap_add = 7,
                      .compare = 8,
                      .msn = 9,
                      .original = 10,
                      .immediate = 11,
                      .invalidate = 12};
  const std::vector<std::pair<int, std::string>> fields = {
      {wire::kXrcEth, " xrc_srq=0x000001 "},
      {wire::kDeth, " qkey=0x00000002 source_qp=0x000003 "},
      {wire::kFeth, " placement=2(persistent) selectivity=1(whole-mr) "},
      {wire::kReth | wire::kAtomicEth, " address=0x4 rkey=0x00000005 "},
      {wire::kReth, " length=6 "},
      {wire::kAtomicEth, "=0x7 compare=0x8 "},
      {wire::kAeth, " ack msn=9 "},
      {wire::kAtomicAckEth, " original=0xa "},
      {wire::kImmediate, " immediate=0x0000000b "},
      {wire::kIeth, " invalidate=0x0000000c "},
      {wire::kPayload, " bytes=8 data=abababababababab "}};
  int opcodes = 0;
  for (int code = 0; code < 256; ++code) {
    const wire::Opcode* opcode = wire::OpcodeByCode(code);
    if (opcode == nullptr) continue;
    ++opcodes;
    const std::string text = TextOf(Encoded(code, packet, opcode->Has(wire::kPayload) ? 8 : 0));
    EXPECT_THAT(text,
                AllOf(HasSubstr(opcode->name + std::string(" qp=0x000123 psn=77 ack_request "
                                                           "solicited migrated pkey=0x8001 ")),
                      HasSubstr("(right)"), Not(HasSubstr("MALFORMED"))));
    for (const auto& [headers, shown] : fields)
      EXPECT_EQ(text.find(shown) != std::string::npos, (opcode->headers & headers) != 0) << text;
  }
  EXPECT_EQ(opcodes, 25 + 12 + 2 + 25);
}

TEST(HeadersTest, SyndromesHaveNames) {
  using enum wire::AckKind;
  const auto ack = [](wire::Syndrome syndrome) {
    return TextOf(Encoded(0x11, {.syndrome = syndrome}));
  };
  EXPECT_THAT(ack({kAck, 0}), HasSubstr(" ack credits=0 "));
  EXPECT_THAT(ack({kAck, 30}), HasSubstr(" ack credits=32768 "));
  EXPECT_THAT(ack({kNotReady, 0}), HasSubstr(" rnr_nak=0(655.36ms) "));
  EXPECT_THAT(ack({kNotReady, 1}), HasSubstr(" rnr_nak=1(0.01ms) "));
  EXPECT_THAT(ack({kNotReady, 31}), HasSubstr(" rnr_nak=31(491.52ms) "));
  EXPECT_THAT(ack({kNak, 0}), HasSubstr(" nak=0(psn-sequence-error) "));
  EXPECT_THAT(ack({kNak, 3}), HasSubstr(" nak=3(remote-operation-error) "));
  EXPECT_THAT(ack({kNak, 9}), HasSubstr(" nak=9 "));
  EXPECT_THAT(ack({wire::AckKind{2}, 1}), HasSubstr(" syndrome=0x41(reserved) "));
}

TEST(HeadersTest, CongestionIsShown) {
  const Buffer cnp = FromHex("8100ffff4000001100000000") + Buffer(16);
  EXPECT_THAT(Text(With(Ip({cnp}), 1, 48 << 2 | 3)),
              AllOf(HasSubstr(" CNP qp=0x000011 psn=0 becn "),
                    HasSubstr("(right) ttl=64 dscp=48 ecn=3(congestion)\n")));
}

TEST(HeadersTest, MalformedPacketsShowWhatTheyHaveAndWhy) {
  const Buffer write = Encoded(0x0a, {.psn = wire::Psn(5), .rkey = 1}, 4);
  EXPECT_THAT(TextOf({write.begin(), write.begin() + 16}),
              AllOf(HasSubstr(" psn=5 "), HasSubstr("MALFORMED: it has 20 bytes, and needs 32")));
  EXPECT_THAT(TextOf(With(write, 1, 1)),
              AllOf(HasSubstr(" rkey=0x00000001 "), HasSubstr("MALFORMED: its version")));
  EXPECT_THAT(TextOf(write + Buffer(1)), HasSubstr("MALFORMED: its length is no multiple of 4"));
  EXPECT_THAT(TextOf(Encoded(0x11) + Buffer(4)), HasSubstr("MALFORMED: its payload may have 0"));
  EXPECT_THAT(TextOf(Encoded(0x04, {}, 4100)), HasSubstr("MALFORMED: its payload may have 4096"));
  EXPECT_THAT(TextOf(With(write, 0, 0x44)), HasSubstr(" OPCODE_0x44 qp=0x000000 psn=5 "));
  EXPECT_THAT(Text(Ip({})), HasSubstr("MALFORMED: it has 0 bytes"));
  EXPECT_THAT(Text(With(Ip({write}), 24, 1)), HasSubstr("MALFORMED: its UDP length"));
  EXPECT_THAT(Text(With(Ip({write}), 6, 0x20)), HasSubstr("MALFORMED: it is an IP fragment"));
}

// Wireshark, which checks the others, knows none of these.
TEST(MadTest, RareMessagesShowTheirFields) {
  using enum wire::CmKind;
  const auto words = [](const Buffer& packet) {
    std::string text;
    std::istringstream stream(TextOf(packet));
    for (std::string word; stream >> word;) text += word + " ";
    return text;
  };
  const wire::CommId id{7};
  EXPECT_THAT(
      words(Encoded({.kind = kMra, .subject = wire::CmSubject::kRep, .service_timeout = 24})),
      AllOf(HasSubstr("CM MRA"), HasSubstr(" message=1(rep) service_timeout=24(68.7s) ")));
  EXPECT_THAT(words(Encoded({.kind = kSidrReq, .local_id = id, .service_id = 9})),
              HasSubstr(" request_id=0x00000007 path_pkey=0xffff service=0x0000000000000009 "));
  EXPECT_THAT(words(Encoded({.kind = kSidrRep,
                             .remote_id = id,
                             .qpn = wire::Qpn{3},
                             .status = wire::LookupStatus::kRejected,
                             .qkey = 4,
                             .private_data = {std::byte{0}, std::byte{1}}})),
              HasSubstr(" request_id=0x00000007 status=2(rejected) local_qp=0x000003 "
                        "service=0x0000000000000000 local_qkey=0x00000004 private_data=0001 "));

  constexpr size_t kMad = 20;
  constexpr size_t kBody = kMad + 24;
  const Buffer request = Encoded({.kind = kReq, .flow_label = 0xabcde, .rate = 5});
  EXPECT_THAT(words(request),
              AllOf(HasSubstr(" flow_label=0xabcde rate=5 "), Not(HasSubstr("alt_"))));
  EXPECT_THAT(words(With(request, kBody + 137, 9)), HasSubstr(" alt_hop_limit=9 "));
  const Buffer empty = Encoded({.kind = kRtu});
  EXPECT_THAT(words(With(With(empty, kMad + 17, 0x19), kBody + 60, 9)),
              AllOf(HasSubstr("CM LAP"), HasSubstr(" alt_hop_limit=9 ")));
  EXPECT_THAT(words(With(With(empty, kMad + 17, 0x1a), kBody + 9, 5)),
              AllOf(HasSubstr("CM APR"), HasSubstr(" status=5(is-current) ")));
  EXPECT_THAT(words(With(With(empty, kMad + 1, 4), kBody, 1)),
              AllOf(HasSubstr(" MAD "), HasSubstr(" class=0x04 "), HasSubstr(" data=01 ")));
}

TEST(IcrcTest, HasAVerdict) {
  const Buffer flush = Encoded(0x1c);
  EXPECT_THAT(Text(Ip({flush})), HasSubstr("(right)"));
  EXPECT_THAT(Text(Ip({flush}, {.flush_icrc = wire::FlushIcrc::kLinuxRxe})),
              HasSubstr("(linux-rxe)"));
  EXPECT_THAT(Text(With(Ip({flush}), kIpv4AndUdp + 20, 1)), HasSubstr("(WRONG)"));
  EXPECT_THAT(Text(With(Ip({flush}), 5, 1)), HasSubstr("(other-ip-id)"));
  EXPECT_THAT(Text(With(Ip({flush}), 6, 0)), HasSubstr("(unchecked)"));
}

TEST(FrameTest, EveryLinkTypeCarriesBothIpVersions) {
  const std::string macs(24, '2');
  for (const auto& [address, type, shown] :
       {std::tuple(wire::Address::LoopbackV4(), "0800", " 127.0.0.1:4791 > 127.0.0.1:4791 "),
        std::tuple(wire::Address::LoopbackV6(), "86dd", " [::1]:4791 > [::1]:4791 ")}) {
    const Buffer ip = Ip({Encoded(0x11)}, {address});
    const std::string raw = Text(ip);
    EXPECT_THAT(raw, AllOf(HasSubstr(shown), HasSubstr("(right)")));
    EXPECT_EQ(Text(ip, address.IsV4() ? DLT_IPV4 : DLT_IPV6), raw);
    EXPECT_EQ(Text(FromHex(macs + type) + ip + FromHex("0000feedface"), DLT_EN10MB), raw);
    EXPECT_EQ(Text(Buffer(14) + FromHex(type) + ip, DLT_LINUX_SLL), raw);
    EXPECT_EQ(Text(FromHex(type) + Buffer(18) + ip, DLT_LINUX_SLL2), raw);
    EXPECT_EQ(Text(FromHex("02000000") + ip, DLT_NULL), raw);
    EXPECT_EQ(Text(FromHex("00000018") + ip, DLT_LOOP), raw);
    EXPECT_THAT(Text(FromHex(macs + "88a8000581006064" + type) + ip, DLT_EN10MB),
                HasSubstr("(right) vlan=5 vlan=100 priority=3 ttl=64"));
    EXPECT_EQ(Text(FromHex(macs + "0806") + ip, DLT_EN10MB), "");
  }
}

TEST(FrameTest, IpOptionsAreSkipped) {
  Buffer v4 = With(Ip({Encoded(0x11)}), 0, 0x46);
  v4.insert(v4.begin() + wire::kIpv4Size, 4, std::byte{1});
  Buffer v6 = With(Ip({Encoded(0x11)}, {wire::Address::LoopbackV6()}), 6, 60);
  v6.insert(v6.begin() + 40, 8, std::byte{0});
  for (const Buffer& ip : {v4, With(v6, 40, 17)})
    EXPECT_THAT(Text(ip), AllOf(HasSubstr(" ack msn=0 "), HasSubstr("(unchecked)")));
}

// An Ethernet frame from fe80::1 to fe80::2, in traffic class 0x68, with a checksum after it.
Buffer RoceV1(const Buffer& packet) {
  const std::string gids = fmt::format("fe80{:028x}fe80{:028x}", 1, 2);
  const size_t length = packet.size() + wire::kIcrcSize;
  const Buffer covered = FromHex(fmt::format("ffffffffffffffff6fffffff{:04x}1bff", length) + gids) +
                         With(packet, 4, 0xff);
  const uint32_t icrc = crc32(0, reinterpret_cast<const Bytef*>(covered.data()), covered.size());
  return Buffer(12) + FromHex(fmt::format("891566800007{:04x}1b40", length) + gids) + packet +
         FromHex(fmt::format("{:08x}feedface", be32toh(htole32(icrc))));
}

TEST(DecoderTest, NamesAndDecodesRoceV1) {
  const Buffer frame = RoceV1(Encoded(0x0a, {.rkey = 7, .length = 8}, 8));
  const auto text = [](const Buffer& bytes) { return Text(bytes, DLT_EN10MB); };

  EXPECT_THAT(text(frame), AllOf(HasSubstr(" fe80::1 > fe80::2 RoCEv1 RC WRITE_ONLY "),
                                 HasSubstr(" rkey=0x00000007 length=8 bytes=8 "),
                                 HasSubstr("(right) ttl=64 flow=0x00007 dscp=26\n")));
  EXPECT_THAT(text(With(frame, 21, 3)), HasSubstr("(right) ttl=3 "));
  EXPECT_THAT(text(With(frame, 84, 0)), HasSubstr("(WRONG)"));
  EXPECT_THAT(text(With(frame, 18, 1)), HasSubstr("MALFORMED: its GRH's length"));
  EXPECT_THAT(text(With(frame, 20, 17)), HasSubstr("MALFORMED: its GRH names"));
  EXPECT_EQ(text(With(frame, 14, 0x81)), "");  // usNIC.
  for (size_t snaplen = 0; snaplen < frame.size(); ++snaplen)
    EXPECT_THAT(Text(frame, DLT_EN10MB, snaplen), Not(HasSubstr("MALFORMED")));

  Decoder decoder;
  decoder.Decode({DLT_EN10MB, frame, frame.size()});
  EXPECT_EQ(decoder.Summary(), "0 RoCEv2 packets and 1 RoCEv1 packet\n");
}

TEST(DecoderTest, FindsAFabricOnAnotherPortAmongOtherTraffic) {
  const Way way{.port = kOtherPort};
  const Buffer noise = With(Ip({Buffer(40, std::byte{0x55})}, way), kIpv4AndUdp, 0);
  Decoder decoder;
  const auto decode = [&](const Buffer& ip) { return decoder.Decode({DLT_RAW, ip, ip.size()}); };

  EXPECT_EQ(decode(noise), "");
  EXPECT_EQ(decode(With(Ip({Encoded(0x11)}), 9, 6)), "");  // TCP.
  EXPECT_THAT(decode(Ip({Encoded(0x11, {.pkey = 1})}, way)),
              AllOf(testing::StartsWith("3 "), HasSubstr(":23456 RC ACK"), HasSubstr("(right)")));
  EXPECT_THAT(decode(noise), HasSubstr("(WRONG)"));
  EXPECT_EQ(decoder.Summary(),
            "2 RoCEv2 packets, 1 with a wrong ICRC, 1 malformed; 2 frames of other traffic\n");
  EXPECT_THAT(Text(Ip({Encoded(0x04, {}, 100)}, way), DLT_RAW, 64), HasSubstr(" bytes=100 "));
}

// Half of the payloads look like headers all over, and one packet of most batches is damaged.
TEST(BatchTest, IsSplitIntoItsPackets) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const size_t words = random() % (round % 4 == 0 ? 1025 : 40);
    const size_t count = 2 + random() % (words > 40 ? 4 : 63);
    std::vector<Buffer> packets;
    for (size_t i = 0; i < count; ++i) {
      const size_t size = 4 * (i + 1 < count ? words : random() % (words + 1));
      Buffer packet = Encoded(0x04, {.psn = wire::Psn(i)}, size);
      for (size_t at = wire::kBthSize; round % 2 == 0 && at < packet.size(); ++at)
        packet[at] = packet[at % wire::kBthSize];
      packets.push_back(packet);
    }
    const Way way{round % 3 == 0 ? wire::Address::LoopbackV6() : wire::Address::LoopbackV4()};
    Buffer ip = Ip(packets, way);
    const size_t damaged = random() % (count + 1);
    const size_t start = Ip({}, way).size() + damaged * (packets[0].size() + wire::kIcrcSize);
    if (damaged < count) ip[start + (random() % 2 == 0 ? 2 : 6)] ^= std::byte{1};

    const std::vector<std::string> lines = Lines(Text(ip));

    ASSERT_EQ(lines.size(), count) << "round " << round;
    for (size_t i = 0; i < count; ++i) {
      EXPECT_THAT(lines[i], AllOf(testing::StartsWith("1." + std::to_string(i + 1) + " "),
                                  HasSubstr(" psn=" + std::to_string(i) + " "),
                                  HasSubstr(i == damaged ? "(WRONG)" : "(right)")));
    }
  }
}

TEST(BatchTest, UnderASnaplenShowsWhatItCan) {
  const Buffer packet = Encoded(0x07, {}, 4096);
  const Buffer ip = Ip({packet, packet, packet});
  EXPECT_THAT(Lines(Text(ip, DLT_RAW, 128)),
              ElementsAre(HasSubstr(" batch_bytes=12336 captured=100/12336 ttl=64")));
  EXPECT_THAT(Lines(Text(ip, DLT_RAW, 5000)),
              ElementsAre(HasSubstr("(right)"), HasSubstr(" captured=860/4112"),
                          HasSubstr(" ? captured=0/4112")));
}

TEST(SnaplenTest, NeverMakesAPacketLookMalformed) {
  for (const Buffer& packet : {Encoded(0xab, {}, 21), Encoded({.kind = wire::CmKind::kReq})}) {
    const Buffer ip = Ip({packet});
    for (size_t snaplen = 0; snaplen < ip.size(); ++snaplen) {
      const std::string text = Text(ip, DLT_RAW, snaplen);
      EXPECT_THAT(text, Not(HasSubstr("MALFORMED")));
      EXPECT_EQ(text.find(" captured=") != std::string::npos, snaplen >= kIpv4AndUdp) << text;
    }
  }
}

TEST(CaptureTest, IsDecodedUpToAnyCut) {
  const Buffer header = FromHex(
      "a1b2c3d4000200040000000000000000"
      "0000ffff00000065");
  const Buffer record = FromHex(
                            "0000000100000002"
                            "0000003000000030") +
                        Ip({Encoded(0x11)});
  const Buffer file = header + record + record;
  for (size_t size = 0; size <= file.size(); ++size) {
    std::string text;
    const Result<Ending> ending = DecodeCapture(wire::Bytes(file).first(size), [&](auto more) {
      text += more;
      return true;
    });

    ASSERT_EQ(ending.has_value(), size >= header.size());
    if (!ending) continue;
    const size_t rest = size - header.size();
    EXPECT_EQ(*ending, rest % record.size() == 0 ? Ending::kWhole : Ending::kCutOff);
    EXPECT_EQ(Lines(text).size(), rest / record.size() + 1);
  }
}

}  // namespace
}  // namespace urxe::decode
