#include "tools/commands/decode/decoder.h"

#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "tools/commands/decode/batch.h"
#include "tools/commands/decode/headers.h"

namespace urxe::decode {
namespace {

constexpr size_t kColumns = 100;
constexpr std::string_view kIndent = "       ";

std::string EndText(const wire::Address& address, uint16_t port) {
  return address.IsV4() ? fmt::format("{}:{}", address.Text(), port)
                        : fmt::format("[{}]:{}", address.Text(), port);
}

std::string WayText(const Datagram& datagram) {
  const wire::Envelope& envelope = datagram.envelope;
  if (!datagram.grh.empty())
    return fmt::format("{} > {} RoCEv1", envelope.source.Text(), envelope.destination.Text());
  return fmt::format("{} > {}", EndText(envelope.source, envelope.source_port),
                     EndText(envelope.destination, envelope.destination_port));
}

// Indented lines of whole fields.
std::string Wrapped(std::string_view fields) {
  std::string lines;
  while (!fields.empty()) {
    size_t end = kColumns - kIndent.size();
    if (end < fields.size()) end = fields.rfind(' ', end);
    if (end == 0) end = fields.find(' ', 1);
    const std::string_view line = fields.substr(0, end);
    lines.append(kIndent).append(line).append("\n");
    fields.remove_prefix(line.size());
  }
  return lines;
}

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

bool Decoder::IsRoce(const Datagram& datagram) {
  if (!datagram.grh.empty()) return true;
  const uint16_t port = datagram.envelope.destination_port;
  if (!ports_[port]) ports_[port] = port == wire::kRoceV2Port || LooksLikeRoce(datagram);
  return ports_[port];
}

std::string Decoder::Decode(const Frame& frame, double seconds) {
  ++frames_;
  const std::optional<Datagram> datagram = DatagramIn(frame);
  if (!datagram || !IsRoce(*datagram)) {
    ++other_frames_;
    return "";
  }
  const std::string way = fmt::format("{:.6f} {}", seconds, WayText(*datagram));
  const std::vector<Segment> segments = SegmentsOf(*datagram);
  std::string text;
  for (size_t index = 0; const Segment& segment : segments) {
    Description packet = DescribePacket(segment);
    if (datagram->flaw != nullptr) packet.flaw = datagram->flaw;
    ++(datagram->grh.empty() ? v2_packets_ : v1_packets_);
    wrong_ += segment.icrc == Icrc::kWrong || segment.icrc == Icrc::kOtherIpId ? 1 : 0;
    malformed_ += packet.flaw.empty() ? 0 : 1;
    cut_ += segment.icrc == Icrc::kNotCaptured ? 1 : 0;
    const std::string number =
        segments.size() == 1 ? std::to_string(frames_) : fmt::format("{}.{}", frames_, ++index);
    text += fmt::format("{:<7} {} {}{}{}{}{}\n{}", number, way, packet.title, packet.fields,
                        datagram->fields, packet.flaw.empty() ? "" : " MALFORMED: ", packet.flaw,
                        Wrapped(packet.details));
  }
  return text;
}

std::string Decoder::Summary() const {
  std::string text = Counted(v2_packets_, "RoCEv2 packet");
  if (v1_packets_ > 0) text += " and " + Counted(v1_packets_, "RoCEv1 packet");
  if (wrong_ > 0) text += fmt::format(", {} with a wrong ICRC", wrong_);
  if (malformed_ > 0) text += fmt::format(", {} malformed", malformed_);
  if (cut_ > 0) text += fmt::format(", {} cut short by the snaplen", cut_);
  if (other_frames_ > 0)
    text += fmt::format("; {} of other traffic", Counted(other_frames_, "frame"));
  return text + "\n";
}

}  // namespace urxe::decode
