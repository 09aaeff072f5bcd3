#include "emulator/wire/icrc.h"

#include <endian.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "emulator/wire/packet.h"

namespace urxe::wire {
namespace {

constexpr size_t kMaskedLrhSize = 8;

constexpr size_t kIpv6Size = 40;

constexpr size_t kIdentificationOffset = 4;
constexpr uint8_t kUdpProtocol = 17;
constexpr uint16_t kDontFragment = 0x4000;

uint32_t StandardIcrc(const Envelope& envelope, Bytes packet) {
  // Whatever is not written below counts as all ones.
  alignas(16) std::array<std::byte, kMaskedLrhSize + kIpv6Size + kUdpSize + kBthSize> head;
  head.fill(std::byte{0xff});
  const size_t udp_length = kUdpSize + packet.size() + kIcrcSize;

  std::byte* at = &head[kMaskedLrhSize];
  if (envelope.source.IsV4()) {
    StoreBig<1>(at, 0x45);
    StoreBig<2>(at + 2, kIpv4Size + udp_length);
    StoreBig<2>(at + kIdentificationOffset, envelope.identification);
    StoreBig<2>(at + 6, kDontFragment);
    StoreBig<1>(at + 9, kUdpProtocol);
    std::memcpy(at + 12, &envelope.source.bytes[12], 4);
    std::memcpy(at + 16, &envelope.destination.bytes[12], 4);
    at += kIpv4Size;
  } else {
    StoreBig<1>(at, 0x6f);
    StoreBig<2>(at + 4, udp_length);
    StoreBig<1>(at + 6, kUdpProtocol);
    std::memcpy(at + 8, envelope.source.bytes.data(), 16);
    std::memcpy(at + 24, envelope.destination.bytes.data(), 16);
    at += kIpv6Size;
  }
  StoreBig<2>(at, envelope.source_port);
  StoreBig<2>(at + 2, envelope.destination_port);
  StoreBig<2>(at + 4, udp_length);
  at += kUdpSize;

  std::memcpy(at, packet.data(), kBthSize);
  at[4] = std::byte{0xff};
  const uint32_t crc = libdeflate_crc32(0, head.data(), at + kBthSize - head.data());
  return libdeflate_crc32(crc, packet.data() + kBthSize, packet.size() - kBthSize);
}

uint32_t LinuxFlushIcrc(uint32_t standard, Bytes packet) {
  return libdeflate_crc32(standard, packet.data(), packet.size());
}

bool IsFlush(Bytes packet) {
  const Opcode* opcode = OpcodeByCode(LoadBig<1>(packet.data()));
  return opcode != nullptr && opcode->operation == Operation::kFlush;
}

// Polynomials modulo CRC-32's, with x^0 in the top bit.
constexpr uint32_t kPolynomial = 0xedb88320;
constexpr uint32_t kOne = 0x80000000;

constexpr uint32_t Multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    if ((a & kOne) != 0) product ^= b;
    b = b >> 1 ^ ((b & 1) != 0 ? kPolynomial : 0);
  }
  return product;
}

// Entry i undoes 2^i bytes: it is x to the power of -8 * 2^i.
constexpr auto kUndoBytes = [] {
  uint32_t power = kPolynomial << 1 | 1;  // 1 / x
  for (int i = 0; i < 3; ++i) power = Multiply(power, power);
  std::array<uint32_t, 18> powers{};
  for (uint32_t& entry : powers) {
    entry = power;
    power = Multiply(power, power);
  }
  return powers;
}();

// CRC is linear, so the difference of two is the CRC of the difference of their inputs. Run
// backwards to the identification, it fits in 16 bits if nothing else differs.
bool IdentificationExplains(uint32_t difference, size_t bytes_after_udp) {
  size_t bytes = kIpv4Size - kIdentificationOffset + kUdpSize + bytes_after_udp;
  for (size_t bit = 0; bytes != 0; ++bit, bytes >>= 1) {
    if ((bytes & 1) != 0) difference = Multiply(difference, kUndoBytes[bit]);
  }
  return difference <= 0xffff;
}

}  // namespace

void SealDatagram(const Envelope& envelope, MutableBytes datagram, FlushIcrc flush_icrc) {
  const Bytes packet = datagram.first(datagram.size() - kIcrcSize);
  uint32_t icrc = StandardIcrc(envelope, packet);
  if (flush_icrc == FlushIcrc::kLinuxRxe && IsFlush(packet)) icrc = LinuxFlushIcrc(icrc, packet);
  icrc = htole32(icrc);
  std::memcpy(&datagram[packet.size()], &icrc, kIcrcSize);
}

bool IcrcMatches(const Envelope& envelope, Bytes datagram) {
  if (datagram.size() < kBthSize + kIcrcSize) return false;
  const Bytes packet = datagram.first(datagram.size() - kIcrcSize);
  uint32_t received = 0;
  std::memcpy(&received, &datagram[packet.size()], kIcrcSize);
  received = le32toh(received);

  const auto matches = [&](uint32_t icrc, size_t covered) {
    return icrc == received ||
           (envelope.source.IsV4() && IdentificationExplains(icrc ^ received, covered));
  };
  const uint32_t standard = StandardIcrc(envelope, packet);
  return matches(standard, packet.size()) ||
         (IsFlush(packet) && matches(LinuxFlushIcrc(standard, packet), 2 * packet.size()));
}

}  // namespace urxe::wire
