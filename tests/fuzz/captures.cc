// Captures for `urxe decode`. Each layer, from a packet to the gzipped file, is valid at first and
// then spoiled.
#include <zlib.h>

#include <pcap/dlt.h>

#include "emulator/wire/cm_message.h"
#include "tests/fuzz/target.h"
#include "tools/commands/decode/capture.h"
#include "tools/commands/decode/decoder.h"

namespace urxe::fuzz::captures_target {
namespace {

template <size_t kWidth>
void AppendBig(Data& to, uint64_t value) {
  to.resize(to.size() + kWidth);
  wire::StoreBig<kWidth>(&to[to.size() - kWidth], value);
}

void AppendWords(Data& to, std::initializer_list<uint64_t> words) {
  for (const uint64_t word : words) Append(to, BytesOf(static_cast<uint32_t>(word)));
}

Data PickPacket(Input& input) {
  Data packet(wire::kMaxPacketSize);
  if (const wire::Opcode* opcode = wire::OpcodeByCode(input.Any<uint8_t>())) {
    const Data payload(input.Near(0U) % 300);
    packet.resize(wire::Encode({.opcode = opcode, .payload = payload}, packet));
  } else {
    const auto kind = static_cast<wire::CmKind>(static_cast<uint32_t>(wire::CmKind::kReq) +
                                                input.Below(wire::kCmKinds));
    wire::CmMessage message{.kind = kind};
    if (message.IsRequest()) {
      message.service_id = wire::ServiceId(0x106, 1);
      wire::IpHeader{1, wire::Address::LoopbackV4(), wire::Address::LoopbackV4()}.WriteTo(message);
    }
    packet.resize(wire::EncodeCm(message, wire::Psn(), packet));
  }
  input.Spoil(packet);
  return packet;
}

// One packet, or a batch that segmentation has yet to cut.
Data PickUdp(Input& input, const wire::Address& address) {
  const auto port = input.Near(wire::kRoceV2Port);
  Data batch;
  Data packet = PickPacket(input);
  for (uint16_t id = 0; id == 0 || (id < 4 && input.Rarely()); ++id) {
    if (id != 0 && input.Either()) packet = PickPacket(input);
    Data sealed = packet;
    sealed.resize(std::max(sealed.size(), wire::kBthSize) + wire::kIcrcSize);
    wire::SealDatagram({address, address, port, port, input.Near(id)}, sealed,
                       input.Rarely() ? wire::FlushIcrc::kLinuxRxe : wire::FlushIcrc::kStandard);
    Append(batch, sealed);
  }
  Data udp;
  for (const size_t field : {size_t{port}, size_t{port}, wire::kUdpSize + batch.size(), size_t{0}})
    AppendBig<2>(udp, input.Near(field));
  Append(udp, batch);
  return udp;
}

Data PickIp(Input& input) {
  const bool v6 = input.Either();
  const wire::Address address = v6 ? wire::Address::LoopbackV6() : wire::Address::LoopbackV4();
  const Data udp = PickUdp(input, address);
  const bool has_option = input.Rarely();
  Data ip;
  if (v6) {
    AppendBig<6>(ip, 0x6000'0000'0000 | udp.size());
    AppendBig<2>(ip, (has_option ? input.Pick({0, 43, 44, 60}) : 17) << 8 | 64);
  } else {
    AppendBig<4>(ip, (has_option ? 0x4700'0000 : 0x4500'0000) | (wire::kIpv4Size + udp.size()));
    AppendBig<8>(ip, 0x0000'4000'4011'0000);
  }
  for (int end = 0; end < 2; ++end)
    Append(ip, std::as_bytes(std::span(address.bytes)).last(v6 ? 16 : 4));
  if (has_option) AppendBig<8>(ip, uint64_t{17} << 56);
  input.Scribble(ip);
  Append(ip, udp);
  return ip;
}

Data PickRoceV1(Input& input) {
  const Data packet = PickPacket(input);
  Data grh;
  AppendBig<6>(grh, 0x6000'0000'0000 | input.Near<uint16_t>(packet.size() + wire::kIcrcSize));
  AppendBig<2>(grh, 0x1b40);
  grh.resize(40);
  Append(grh, packet);
  AppendBig<wire::kIcrcSize>(grh, 0);
  return grh;
}

struct Link {
  int type;
  size_t before_ethertype;
  size_t after_ethertype;
};

Data PickFrame(Input& input, const Link& link) {
  Data frame(link.before_ethertype);
  const bool roce_v1 = input.Rarely();
  if (link.type != DLT_IPV4) {
    while (input.Rarely()) AppendBig<4>(frame, 0x8100'0000 | input.Any<uint16_t>());
    AppendBig<2>(frame, input.Near(roce_v1 ? 0x8915 : 0x0800));
  }
  frame.resize(frame.size() + link.after_ethertype);
  Append(frame, roce_v1 ? PickRoceV1(input) : PickIp(input));
  input.Scribble(frame);
  return frame;
}

class CaptureFile {
 public:
  CaptureFile(bool pcapng, uint32_t link_type) : pcapng_(pcapng) {
    if (pcapng) {
      AppendWords(bytes_, {0x0a0d0d0a, 28, 0x1a2b3c4d, 1, UINT32_MAX, UINT32_MAX, 28});
      AppendWords(bytes_, {1, 20, link_type, kSnaplen, 20});
    } else {
      AppendWords(bytes_, {0xa1b2c3d4, 0x0004'0002, 0, 0, kSnaplen, link_type});
    }
  }

  void Add(const decode::Frame& frame) {
    const size_t padded = (frame.captured.size() + 3) / 4 * 4;
    if (pcapng_) AppendWords(bytes_, {6, 32 + padded, 0});
    AppendWords(bytes_, {0, 0, frame.captured.size(), frame.size});
    Append(bytes_, frame.captured);
    if (!pcapng_) return;
    bytes_.resize(bytes_.size() + padded - frame.captured.size());
    AppendWords(bytes_, {32 + padded});
  }

  const Data& Bytes() const { return bytes_; }

 private:
  static constexpr uint32_t kSnaplen = 65535;

  bool pcapng_;
  Data bytes_;
};

Data Gzipped(Data plain) {
  constexpr int kSmallWindowInGzip = 16 + 9;
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, kSmallWindowInGzip, 1, Z_DEFAULT_STRATEGY);
  Data packed(deflateBound(&stream, plain.size()));
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  Require(deflate(&stream, Z_FINISH) == Z_STREAM_END, "a file cannot be packed");
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

// No byte of a capture may reach the terminal as a control character.
[[clang::no_sanitize("coverage")]] bool IsPrintable(const std::string& text) {
  for (const char* letter = text.c_str(); letter != text.c_str() + text.size(); ++letter) {
    if (*letter != '\n' && (*letter < ' ' || *letter > '~')) return false;
  }
  return true;
}

// The file must read as its frames did, unless it is spoiled.
void DecodeFile(Input& input, const Data& whole, const std::string& of_frames) {
  Data file = whole;
  input.Spoil(file);
  bool spoiled = file != whole;
  if (input.Rarely()) {
    const Data packed = Gzipped(file);
    file = packed;
    input.Spoil(file);
    spoiled |= file != packed;
  }
  std::string text;
  const auto ending = decode::DecodeCapture(file, [&](std::string_view more) {
    text += more;
    return true;
  });
  Require(IsPrintable(text), "the text is not printable");
  Require(spoiled || (ending == decode::Ending::kWhole && text == of_frames),
          "a sound file reads otherwise than its frames");
  Count(!ending ? "refused files" : ending == decode::Ending::kWhole ? "whole files" : "cut files");
}

Start Prepare() { return {.longest_input = 192, .goals = {"whole files", "CM messages"}}; }

void Fuzz(Input& input) {
  const Link link = input.Pick<Link>({{DLT_EN10MB, 12, 0},
                                      {DLT_LINUX_SLL, 14, 0},
                                      {DLT_LINUX_SLL2, 0, 18},
                                      {DLT_NULL, 0, 2},
                                      {DLT_IPV4, 0, 0}});
  CaptureFile file(input.Either(), link.type);
  decode::Decoder decoder;
  std::string text;
  do {
    const Data whole = PickFrame(input, link);
    // A copy of just this size: in libpcap's buffer, ASan would miss a read past the end.
    const Data captured(whole.begin(),
                        whole.end() - (input.Rarely() ? input.Below(whole.size()) : 0));
    const decode::Frame frame{link.type, captured, input.Near<uint32_t>(whole.size())};
    text += decoder.Decode(frame);
    file.Add(frame);
  } while (input.Rarely());
  if (text.find(" CM ") != text.npos) Count("CM messages");
  DecodeFile(input, file.Bytes(), text + decoder.Summary());
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::captures_target
