#include "tools/commands/decode/fields.h"

#include <cmath>
#include <optional>

#include <fmt/core.h>

#include "emulator/wire/address.h"

namespace urxe::decode {
namespace {

std::string Timeout(int exponent) {
  const double seconds = std::ldexp(4.096e-6, exponent);
  if (seconds < 1) return fmt::format("{}({:.3g}ms)", exponent, seconds * 1000);
  return fmt::format("{}({:.1f}s)", exponent, seconds);
}

// `bytes` are those that the field touches.
uint64_t ValueOf(const Field& field, wire::Bytes bytes) {
  uint64_t value = 0;
  for (const std::byte byte : bytes) value = value << 8 | std::to_integer<uint64_t>(byte);
  return value << (64 - 8 * bytes.size() + field.bit) >> (64 - field.width);
}

// What follows the field's name, or nothing if the field is left out.
std::optional<std::string> TextOf(const Field& field, wire::Bytes bytes) {
  if (field.style == Style::kGid) return "=" + wire::Address::FromV6(bytes.data()).Text();
  if (field.style == Style::kData) {
    while (!bytes.empty() && bytes.back() == std::byte{0}) bytes = bytes.first(bytes.size() - 1);
    return bytes.empty() ? std::nullopt : std::optional("=" + Hex(bytes));
  }
  const uint64_t value = ValueOf(field, bytes);
  if (value == 0 && (field.if_set || field.style == Style::kFlag)) return std::nullopt;
  switch (field.style) {
    case Style::kFlag:
      return "";
    case Style::kHex:
      return fmt::format("=0x{:0{}x}", value, (field.width + 3) / 4);
    case Style::kTimeout:
      return "=" + Timeout(static_cast<int>(value));
    default:
      return "=" + Named(value, field.names);
  }
}

}  // namespace

std::string Describe(std::span<const Field> fields, wire::Bytes bytes, std::string_view prefix) {
  std::string text;
  for (const Field& field : fields) {
    const size_t size = (field.bit + field.width + 7) / 8;
    if (field.byte + size > bytes.size()) continue;
    if (const auto value = TextOf(field, bytes.subspan(field.byte, size)))
      text.append(" ").append(prefix).append(field.name).append(*value);
  }
  return text;
}

std::string Named(uint64_t value, Names names) {
  if (value >= names.size() || names[value] == nullptr) return std::to_string(value);
  return fmt::format("{}({})", value, names[value]);
}

std::string Hex(wire::Bytes bytes) {
  std::string text;
  for (const std::byte byte : bytes) text += fmt::format("{:02x}", std::to_integer<int>(byte));
  return text;
}

}  // namespace urxe::decode
