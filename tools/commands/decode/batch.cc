#include "tools/commands/decode/batch.h"

#include <zlib.h>

#include <algorithm>
#include <optional>

#include "emulator/wire/packet.h"
#include "tools/commands/decode/fields.h"

namespace urxe::decode {
namespace {

using wire::Bytes;
using wire::LoadBig;

constexpr size_t kSmallest = wire::kBthSize + wire::kIcrcSize;
constexpr size_t kLargest = wire::kMaxPacketSize + wire::kIcrcSize;
constexpr size_t kMostSegments = 128;  // Linux's limit.

// A known opcode, version 0, the default partition, and nothing in the reserved bits.
bool StartsWithBth(Bytes bytes) {
  return bytes.size() >= wire::kBthSize && LoadBig<2>(&bytes[2]) == wire::kDefaultPkey &&
         wire::OpcodeByCode(LoadBig<1>(bytes.data())) != nullptr &&
         (LoadBig<1>(&bytes[1]) & 0x0f) == 0 && (LoadBig<1>(&bytes[4]) & 0x3f) == 0 &&
         (LoadBig<1>(&bytes[8]) & 0x7f) == 0;
}

// The segments of a batch are numbered from the datagram's identification, or all share it.
std::optional<Icrc> ExactIcrc(wire::Envelope envelope, Bytes segment, size_t index) {
  std::vector<std::byte> copy(segment.begin(), segment.end());
  const auto sealed_alike = [&](wire::FlushIcrc flush_icrc) {
    wire::SealDatagram(envelope, copy, flush_icrc);
    return std::ranges::equal(Bytes(copy).last(wire::kIcrcSize), segment.last(wire::kIcrcSize));
  };
  const uint16_t first = envelope.identification;
  for (const size_t step : {index, size_t{0}}) {
    envelope.identification = first + step;
    if (sealed_alike(wire::FlushIcrc::kStandard)) return Icrc::kRight;
    if (sealed_alike(wire::FlushIcrc::kLinuxRxe)) return Icrc::kLinuxRxe;
  }
  return std::nullopt;
}

// InfiniBand's ICRC: ones stand for the LRH, and for the fields that a switch or a router changes.
Icrc RoceV1Icrc(Bytes grh, Bytes segment) {
  constexpr size_t kLrhSize = 8;
  constexpr std::byte kOnes{0xff};
  std::vector covered(kLrhSize, kOnes);
  covered.insert(covered.end(), grh.begin(), grh.end());
  covered.insert(covered.end(), segment.begin(), segment.end());
  const std::span masked = std::span(covered).subspan(kLrhSize);
  masked[0] |= std::byte{0x0f};  // The traffic class and the flow label,
  std::ranges::fill(masked.subspan(1, 3), kOnes);
  masked[7] = kOnes;               // the hop limit,
  masked[grh.size() + 4] = kOnes;  // and the BTH's congestion bits.
  // What CRC-32 gives for any bytes that are followed by their own.
  constexpr uint32_t kResidue = 0x2144df1c;
  const uLong crc = crc32(0, reinterpret_cast<const Bytef*>(covered.data()), covered.size());
  return crc == kResidue ? Icrc::kRight : Icrc::kWrong;
}

// The datagram's segment number `index`, if segments have this size.
Segment Cut(const Datagram& datagram, size_t size, size_t index) {
  Segment segment{UpTo(From(datagram.captured, index * size), size),
                  std::min(size, datagram.size - index * size), Icrc::kWrong};
  if (segment.captured.size() < segment.size) {
    segment.icrc = Icrc::kNotCaptured;
  } else if (!datagram.grh.empty()) {
    if (segment.size >= kSmallest) segment.icrc = RoceV1Icrc(datagram.grh, segment.captured);
  } else if (!datagram.plain_ip) {
    segment.icrc = Icrc::kUnchecked;
  } else if (segment.size >= kSmallest && wire::IcrcMatches(datagram.envelope, segment.captured)) {
    segment.icrc = ExactIcrc(datagram.envelope, segment.captured, index).value_or(Icrc::kOtherIpId);
  }
  return segment;
}

bool IsRight(const Segment& segment) {
  return segment.icrc == Icrc::kRight || segment.icrc == Icrc::kLinuxRxe;
}

// One right ICRC proves a size, so damage to the other segments does not hide it. But the last
// segment proves only where it starts.
bool HeadersLeadToProof(const Datagram& datagram, size_t size) {
  for (size_t index = 1; index * size < datagram.captured.size(); ++index) {
    if (!StartsWithBth(datagram.captured.subspan(index * size))) continue;
    const bool last = (index + 1) * size >= datagram.size;
    if (!last && IsRight(Cut(datagram, size, index))) return true;
    if (IsRight(Cut(datagram, size, index - 1))) return true;
  }
  return false;
}

std::optional<size_t> SegmentSize(const Datagram& datagram) {
  const size_t least = std::max(kSmallest, datagram.size / kMostSegments / 4 * 4);
  const size_t end = std::min({kLargest + 1, datagram.size, datagram.captured.size() + 1});
  for (size_t size = least; size < end; size += 4) {
    if (HeadersLeadToProof(datagram, size)) return size;
  }
  // A header may be damaged or not captured, or the only sound packet the last. This takes longer.
  for (size_t size = least; size < end; size += 4) {
    if (IsRight(Cut(datagram, size, 0)) || IsRight(Cut(datagram, size, 1))) return size;
  }
  return std::nullopt;
}

}  // namespace

bool LooksLikeRoce(const Datagram& datagram) {
  return datagram.size % 4 == 0 &&
         (StartsWithBth(datagram.captured) || IsRight(Cut(datagram, datagram.size, 0)));
}

std::vector<Segment> SegmentsOf(const Datagram& datagram) {
  const Segment whole = Cut(datagram, datagram.size, 0);
  if (IsRight(whole) || !datagram.grh.empty()) return {whole};
  const std::optional<size_t> size = SegmentSize(datagram);
  if (!size) return {whole};
  std::vector<Segment> segments;
  while (segments.size() * *size < datagram.size)
    segments.push_back(Cut(datagram, *size, segments.size()));
  return segments;
}

}  // namespace urxe::decode
