#include "emulator/wire/opcode.h"

#include <array>

namespace urxe::wire {
namespace {

using enum Operation;
using enum Position;

// clang-format off
constexpr auto kOpcodes = std::to_array<Opcode>({
    {0x00, "RC SEND_FIRST",           kSend,              kFirst,  kPayload},
    {0x01, "RC SEND_MIDDLE",          kSend,              kMiddle, kPayload},
    {0x02, "RC SEND_LAST",            kSend,              kLast,   kPayload},
    {0x03, "RC SEND_LAST_WITH_IMM",   kSend,              kLast,   kImmediate | kPayload},
    {0x04, "RC SEND_ONLY",            kSend,              kOnly,   kPayload},
    {0x05, "RC SEND_ONLY_WITH_IMM",   kSend,              kOnly,   kImmediate | kPayload},
    {0x06, "RC WRITE_FIRST",          kWrite,             kFirst,  kReth | kPayload},
    {0x07, "RC WRITE_MIDDLE",         kWrite,             kMiddle, kPayload},
    {0x08, "RC WRITE_LAST",           kWrite,             kLast,   kPayload},
    {0x09, "RC WRITE_LAST_WITH_IMM",  kWrite,             kLast,   kImmediate | kPayload},
    {0x0a, "RC WRITE_ONLY",           kWrite,             kOnly,   kReth | kPayload},
    {0x0b, "RC WRITE_ONLY_WITH_IMM",  kWrite,             kOnly,   kReth | kImmediate | kPayload},
    {0x0c, "RC READ_REQUEST",         kRead,              kOnly,   kReth},
    {0x0d, "RC READ_RESPONSE_FIRST",  kReadResponse,      kFirst,  kAeth | kPayload},
    {0x0e, "RC READ_RESPONSE_MIDDLE", kReadResponse,      kMiddle, kPayload},
    {0x0f, "RC READ_RESPONSE_LAST",   kReadResponse,      kLast,   kAeth | kPayload},
    {0x10, "RC READ_RESPONSE_ONLY",   kReadResponse,      kOnly,   kAeth | kPayload},
    {0x11, "RC ACKNOWLEDGE",          kAcknowledge,       kOnly,   kAeth},
    {0x12, "RC ATOMIC_ACKNOWLEDGE",   kAtomicAcknowledge, kOnly,   kAeth | kAtomicAckEth},
    {0x13, "RC COMPARE_SWAP",         kCompareSwap,       kOnly,   kAtomicEth},
    {0x14, "RC FETCH_ADD",            kFetchAdd,          kOnly,   kAtomicEth},
    {0x16, "RC SEND_LAST_WITH_INV",   kSend,              kLast,   kIeth | kPayload},
    {0x17, "RC SEND_ONLY_WITH_INV",   kSend,              kOnly,   kIeth | kPayload},
    {0x1c, "RC FLUSH",                kFlush,             kOnly,   kFeth | kReth},
    {0x1d, "RC ATOMIC_WRITE",         kAtomicWrite,       kOnly,   kReth | kPayload},
    {0x20, "UC SEND_FIRST",           kSend,              kFirst,  kPayload},
    {0x21, "UC SEND_MIDDLE",          kSend,              kMiddle, kPayload},
    {0x22, "UC SEND_LAST",            kSend,              kLast,   kPayload},
    {0x23, "UC SEND_LAST_WITH_IMM",   kSend,              kLast,   kImmediate | kPayload},
    {0x24, "UC SEND_ONLY",            kSend,              kOnly,   kPayload},
    {0x25, "UC SEND_ONLY_WITH_IMM",   kSend,              kOnly,   kImmediate | kPayload},
    {0x26, "UC WRITE_FIRST",          kWrite,             kFirst,  kReth | kPayload},
    {0x27, "UC WRITE_MIDDLE",         kWrite,             kMiddle, kPayload},
    {0x28, "UC WRITE_LAST",           kWrite,             kLast,   kPayload},
    {0x29, "UC WRITE_LAST_WITH_IMM",  kWrite,             kLast,   kImmediate | kPayload},
    {0x2a, "UC WRITE_ONLY",           kWrite,             kOnly,   kReth | kPayload},
    {0x2b, "UC WRITE_ONLY_WITH_IMM",  kWrite,             kOnly,   kReth | kImmediate | kPayload},
    {0x64, "UD SEND_ONLY",            kSend,              kOnly,   kDeth | kPayload},
    {0x65, "UD SEND_ONLY_WITH_IMM",   kSend,              kOnly,   kDeth | kImmediate | kPayload},
    {0xa0, "XRC SEND_FIRST",          kSend,              kFirst,  kXrcEth | kPayload},
    {0xa1, "XRC SEND_MIDDLE",         kSend,              kMiddle, kXrcEth | kPayload},
    {0xa2, "XRC SEND_LAST",           kSend,              kLast,   kXrcEth | kPayload},
    {0xa3, "XRC SEND_LAST_WITH_IMM",  kSend,              kLast,   kXrcEth | kImmediate | kPayload},
    {0xa4, "XRC SEND_ONLY",           kSend,              kOnly,   kXrcEth | kPayload},
    {0xa5, "XRC SEND_ONLY_WITH_IMM",  kSend,              kOnly,   kXrcEth | kImmediate | kPayload},
    {0xa6, "XRC WRITE_FIRST",         kWrite,             kFirst,  kXrcEth | kReth | kPayload},
    {0xa7, "XRC WRITE_MIDDLE",        kWrite,             kMiddle, kXrcEth | kPayload},
    {0xa8, "XRC WRITE_LAST",          kWrite,             kLast,   kXrcEth | kPayload},
    {0xa9, "XRC WRITE_LAST_WITH_IMM", kWrite,             kLast,   kXrcEth | kImmediate | kPayload},
    {0xaa, "XRC WRITE_ONLY",          kWrite,             kOnly,   kXrcEth | kReth | kPayload},
    {0xab, "XRC WRITE_ONLY_WITH_IMM", kWrite,             kOnly,   kXrcEth | kReth | kImmediate | kPayload},
    {0xac, "XRC READ_REQUEST",        kRead,              kOnly,   kXrcEth | kReth},
    {0xad, "XRC READ_RESPONSE_FIRST", kReadResponse,      kFirst,  kAeth | kPayload},
    {0xae, "XRC READ_RESPONSE_MIDDLE",kReadResponse,      kMiddle, kPayload},
    {0xaf, "XRC READ_RESPONSE_LAST",  kReadResponse,      kLast,   kAeth | kPayload},
    {0xb0, "XRC READ_RESPONSE_ONLY",  kReadResponse,      kOnly,   kAeth | kPayload},
    {0xb1, "XRC ACKNOWLEDGE",         kAcknowledge,       kOnly,   kAeth},
    {0xb2, "XRC ATOMIC_ACKNOWLEDGE",  kAtomicAcknowledge, kOnly,   kAeth | kAtomicAckEth},
    {0xb3, "XRC COMPARE_SWAP",        kCompareSwap,       kOnly,   kXrcEth | kAtomicEth},
    {0xb4, "XRC FETCH_ADD",           kFetchAdd,          kOnly,   kXrcEth | kAtomicEth},
    {0xb6, "XRC SEND_LAST_WITH_INV",  kSend,              kLast,   kXrcEth | kIeth | kPayload},
    {0xb7, "XRC SEND_ONLY_WITH_INV",  kSend,              kOnly,   kXrcEth | kIeth | kPayload},
    {0xbc, "XRC FLUSH",               kFlush,             kOnly,   kXrcEth | kFeth | kReth},
    {0xbd, "XRC ATOMIC_WRITE",        kAtomicWrite,       kOnly,   kXrcEth | kReth | kPayload},
});
// clang-format on

constexpr auto kByCode = [] {
  std::array<const Opcode*, 256> index{};
  for (const Opcode& opcode : kOpcodes) index[opcode.code] = &opcode;
  return index;
}();

// Packs a meaning into eleven bits: service, operation, position and the extra header.
constexpr size_t MeaningOf(Service service, Operation operation, Position position,
                           uint16_t extra) {
  const bool last = position == kLast || position == kOnly;
  const size_t extra_bits = last ? (extra & (kImmediate | kIeth)) / kImmediate : 0;
  return static_cast<size_t>(service) << 3 | static_cast<size_t>(operation) << 4 |
         static_cast<size_t>(position) << 2 | extra_bits;
}

// Holds indices plus one, so that the table needs no relocations.
constexpr auto kByMeaning = [] {
  std::array<uint8_t, 2048> index{};
  uint8_t row = 0;
  for (const Opcode& opcode : kOpcodes) {
    index[MeaningOf(opcode.Transport(), opcode.operation, opcode.position, opcode.headers)] = ++row;
  }
  return index;
}();

}  // namespace

const Opcode* OpcodeByCode(uint8_t code) { return kByCode[code]; }

const Opcode* OpcodeFor(Service service, Operation operation, Position position, uint16_t extra) {
  const uint8_t row = kByMeaning[MeaningOf(service, operation, position, extra)];
  return row == 0 ? nullptr : &kOpcodes[row - 1];
}

}  // namespace urxe::wire
