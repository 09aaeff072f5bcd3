#include "emulator/wire/packet.h"

#include <algorithm>

namespace urxe::wire {
namespace {

// The layout of the extended headers, once for both directions: `field` is called with the width
// of each field in turn.
template <typename Field, typename MaybeConstPacket>
void ForExtendedHeaders(Field field, MaybeConstPacket& packet) {
  const Opcode& opcode = *packet.opcode;
  if (opcode.Has(kXrcEth)) {
    field.Reserved(1);
    field.template Whole<3>(packet.xrc_srq);
  }
  if (opcode.Has(kDeth)) {
    field.template Whole<4>(packet.qkey);
    field.Reserved(1);
    field.template Whole<3>(packet.source);
  }
  if (opcode.Has(kFeth)) {
    field.Reserved(3);
    field.template Split<4, 2>(packet.selectivity, packet.placement);
  }
  if (opcode.Has(kReth) || opcode.Has(kAtomicEth)) {
    field.template Whole<8>(packet.address);
    field.template Whole<4>(packet.rkey);
  }
  if (opcode.Has(kReth)) field.template Whole<4>(packet.length);
  if (opcode.Has(kAtomicEth)) {
    field.template Whole<8>(packet.swap_add);
    field.template Whole<8>(packet.compare);
  }
  if (opcode.Has(kAeth)) {
    field.template Split<5, 2>(packet.syndrome.kind, packet.syndrome.detail);
    field.template Whole<3>(packet.msn);
  }
  if (opcode.Has(kAtomicAckEth)) field.template Whole<8>(packet.original);
  if (opcode.Has(kImmediate)) field.template Whole<4>(packet.immediate);
  if (opcode.Has(kIeth)) field.template Whole<4>(packet.invalidate);
}

constexpr uint8_t Mask(int bits) { return (1 << bits) - 1; }

struct FieldReader {
  const std::byte* at;

  void Reserved(size_t width) { at += width; }
  template <size_t kWidth, typename T>
  void Whole(T& value) {
    value = static_cast<T>(LoadBig<kWidth>(at));
    at += kWidth;
  }
  // Two fields in one byte.
  template <int kLowBits, int kHighBits, typename High>
  void Split(High& high, uint8_t& low) {
    Whole<1>(low);
    high = static_cast<High>(low >> kLowBits & Mask(kHighBits));
    low &= Mask(kLowBits);
  }
};

struct FieldWriter {
  std::byte* at;

  void Reserved(size_t width) { at = std::fill_n(at, width, std::byte{0}); }
  template <size_t kWidth, typename T>
  void Whole(T value) {
    StoreBig<kWidth>(at, static_cast<uint64_t>(value));
    at += kWidth;
  }
  template <int kLowBits, int kHighBits, typename High>
  void Split(High high, uint8_t low) {
    Whole<1>((static_cast<uint8_t>(high) & Mask(kHighBits)) << kLowBits | (low & Mask(kLowBits)));
  }
};

// The second byte of the base header, and the ninth.
constexpr uint8_t kSolicitedBit = 0x80;
constexpr uint8_t kMigratedBit = 0x40;
constexpr int kPadShift = 4;
constexpr uint8_t kVersionMask = 0x0f;
constexpr uint8_t kAckRequestBit = 0x80;

bool IsTrain(const Opcode& opcode, size_t payload_size, uint32_t count) {
  return opcode.position == Position::kMiddle && opcode.Transport() != Service::kUc && count != 0 &&
         payload_size % (size_t{4} * count) == 0 && payload_size / count <= kMaxPayload;
}

}  // namespace

Packet Packet::Part(uint32_t index) const {
  Packet part = *this;
  part.ack_request = ack_request && index + 1 == count;
  part.psn = psn + index;
  part.payload = payload.subspan(index * PayloadOfEach(), PayloadOfEach());
  part.count = 1;
  return part;
}

std::optional<Packet> Parse(Bytes bytes, uint8_t count) {
  // Filled in place: copying fields that have only just been stored stalls the processor.
  std::optional<Packet> parsed;
  if (bytes.size() < kBthSize || bytes.size() % 4 != 0) return parsed;
  const Opcode* opcode = OpcodeByCode(LoadBig<1>(bytes.data()));
  const uint8_t flags = LoadBig<1>(&bytes[1]);
  if (opcode == nullptr || (flags & kVersionMask) != 0) return parsed;

  const size_t overhead = opcode->HeaderSize() + (flags >> kPadShift & 3);
  if (bytes.size() < overhead) return parsed;
  const size_t payload_size = bytes.size() - overhead;
  if (count == 1 ? payload_size > (opcode->Has(kPayload) ? kMaxPayload : 0)
                 : !IsTrain(*opcode, payload_size, count))
    return parsed;

  Packet& packet = parsed.emplace();
  packet.opcode = opcode;
  packet.solicited = (flags & kSolicitedBit) != 0;
  packet.migrated = (flags & kMigratedBit) != 0;
  packet.ack_request = (LoadBig<1>(&bytes[8]) & kAckRequestBit) != 0;
  packet.resources_taken = LoadBig<1>(&bytes[8]) & kMostResourcesTaken;
  packet.pkey = LoadBig<2>(&bytes[2]);
  packet.destination = DestinationOf(bytes);
  packet.psn = Psn(LoadBig<3>(&bytes[9]));
  packet.payload = bytes.subspan(opcode->HeaderSize(), payload_size);
  packet.count = count;
  ForExtendedHeaders(FieldReader{bytes.data() + kBthSize}, packet);
  return parsed;
}

MutableBytes PayloadIn(MutableBytes buffer, const Opcode& opcode, size_t size) {
  return buffer.subspan(opcode.HeaderSize(), size);
}

size_t Encode(const Packet& packet, MutableBytes buffer) {
  const size_t pad = -packet.payload.size() % 4;
  FieldWriter field{buffer.data()};
  field.Whole<1>(packet.opcode->code);
  field.Whole<1>((packet.solicited ? kSolicitedBit : 0) | (packet.migrated ? kMigratedBit : 0) |
                 pad << kPadShift);
  field.Whole<2>(packet.pkey);
  field.Reserved(1);
  field.Whole<3>(packet.destination);
  field.Whole<1>((packet.ack_request ? kAckRequestBit : 0) | packet.resources_taken);
  field.Whole<3>(packet.psn.Value());
  ForExtendedHeaders(field, packet);

  const MutableBytes payload = PayloadIn(buffer, *packet.opcode, packet.payload.size());
  if (payload.data() != packet.payload.data()) Copy(packet.payload, payload.data());
  std::fill_n(payload.data() + payload.size(), pad, std::byte{0});
  return packet.opcode->HeaderSize() + payload.size() + pad;
}

Qpn DestinationOf(Bytes packet) { return static_cast<Qpn>(LoadBig<3>(&packet[5])); }

}  // namespace urxe::wire
