#include "emulator/profile/capability.h"

#include <fmt/core.h>

namespace urxe {

using enum Capability;
using kabi::QpType;

static_assert(kCapabilities.back().capability == kDmaBuf &&
              kCapabilities.size() == static_cast<size_t>(kDmaBuf) + 1);

Capabilities Capabilities::Without(Capabilities removed) const {
  Capabilities left = *this - removed;
  if (!left.Has(kFlushGlobal) && !left.Has(kFlushPersistent)) left = left - kFlush;
  for (const CapabilityInfo& info : kCapabilities) {
    if (info.needs && !left.Has(*info.needs)) left = left - info.capability;
  }
  return left;
}

std::string Capabilities::Text() const {
  std::string text;
  for (const CapabilityInfo& info : kCapabilities) {
    if (Has(info.capability))
      text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", info.meaning, info.name);
  }
  return text;
}

Capabilities NeededForAccess(uint32_t access) {
  const auto when = [&](uint32_t flag, Capability needed) {
    return (access & flag) != 0 ? Capabilities(needed) : Capabilities();
  };
  return when(kabi::kAccessZeroBased, kZeroBased) | when(kabi::kAccessOnDemand, kOdp) |
         when(kabi::kAccessHugeTlb, kHugeTlb) | when(kabi::kAccessFlushGlobal, kFlushGlobal) |
         when(kabi::kAccessFlushPersistent, kFlushPersistent);
}

std::optional<Capability> NeededFor(QpType type) {
  switch (type) {
    case QpType::kRc:
      return kRc;
    case QpType::kUc:
      return kUc;
    case QpType::kUd:
      return kUd;
    case QpType::kXrcSend:
    case QpType::kXrcReceive:
      return kXrc;
    default:
      return std::nullopt;
  }
}

}  // namespace urxe
