// The names by which users know the numbers of verbs, for explanations.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kabi/verbs.h"

namespace urxe {

// Masks, as in "IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE".
std::string AccessNames(uint32_t access);
std::string OperationNames(uint64_t operations);
std::string QpAttributeNames(uint32_t mask);

std::string_view Name(kabi::WcStatus status);
std::string_view Name(kabi::QpState state);
std::string_view Name(kabi::QpType type);  // Empty if there is no such type.

}  // namespace urxe
