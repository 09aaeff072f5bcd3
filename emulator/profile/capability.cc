#include "emulator/profile/capability.h"

#include <fmt/core.h>

namespace urxe {

using enum Capability;
using kabi::QpType;

static_assert(kCapabilities.back().capability == kModifyCq &&
              kCapabilities.size() == static_cast<size_t>(kModifyCq) + 1);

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

uint64_t OperationsOf(QpType type) {
  constexpr uint64_t kDatagram = kabi::kOpSend | kabi::kOpSendWithImm;
  constexpr uint64_t kConnected = kDatagram | kabi::kOpWrite | kabi::kOpWriteWithImm |
                                  kabi::kOpLocalInvalidate | kabi::kOpBindWindow;
  switch (type) {
    case QpType::kUd:
      return kDatagram;
    case QpType::kUc:
      return kConnected;
    case QpType::kRc:
    case QpType::kXrcSend:
      return kConnected | kabi::kOpSendWithInvalidate | kabi::kOpRead | kabi::kOpCompareSwap |
             kabi::kOpFetchAdd | kabi::kOpFlush | kabi::kOpAtomicWrite;
    default:
      return 0;
  }
}

}  // namespace urxe
