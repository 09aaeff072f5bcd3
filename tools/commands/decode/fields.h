// Headers as tables of fields, and their text.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "emulator/wire/bytes.h"

namespace urxe::decode {

enum class Style : uint8_t {
  kDecimal,
  kHex,
  kFlag,     // Its name alone, if it is set.
  kTimeout,  // 4.096 us * 2^n.
  kGid,
  kData,  // Bytes, without the zeros at their end.
};

// The meanings of a field's values, from 0. Some may be null.
using Names = std::span<const char* const>;

struct Field {
  const char* name;
  size_t byte;
  size_t bit;  // From the top of that byte.
  size_t width;
  Style style = Style::kDecimal;
  Names names = {};
  bool if_set = false;
};

// The field is left out when it is 0, as it nearly always is.
constexpr Field IfSet(Field field) {
  field.if_set = true;
  return field;
}

// " name=value" for each field that lies within the bytes, with `prefix` before the name.
std::string Describe(std::span<const Field> fields, wire::Bytes bytes,
                     std::string_view prefix = "");

// "8(its-name)", or "8" if it has none.
std::string Named(uint64_t value, Names names);

std::string Hex(wire::Bytes bytes);

// Parts that end where the bytes do.
inline wire::Bytes From(wire::Bytes bytes, size_t offset) {
  return bytes.subspan(std::min(offset, bytes.size()));
}
inline wire::Bytes UpTo(wire::Bytes bytes, size_t size) {
  return bytes.first(std::min(size, bytes.size()));
}

}  // namespace urxe::decode
