// What a device may have or lack.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kabi/verbs.h"

namespace urxe {

enum class Capability : uint8_t {
  kRc,
  kUc,
  kUd,
  kXrc,
  kImmediate,
  kWrite,
  kRead,
  kAtomics,
  kAtomicWrite,
  kFlush,
  kFlushGlobal,
  kFlushPersistent,
  kWindows,
  kInvalidate,
  kSrq,
  kSrqResize,
  kMulticast,
  kOdp,
  kImplicitOdp,
  kDeviceMemory,
  kZeroBased,
  kHugeTlb,
  kReregMr,
  kResizeCq,
  kExtendedCq,
  kTimestamps,
  kWrApi,
  kParentDomains,
  kQueryQp,
  kSqd,
  kModifyCq,
  kDmaBuf,
};

struct CapabilityInfo {
  Capability capability;
  std::string_view name;
  std::string_view meaning;
  std::optional<Capability> needs;
  uint64_t device_flags = 0;  // The bits of device_cap_flags_ex that advertise it.
};

// In the order of the enum.
// clang-format off
inline constexpr auto kCapabilities = std::to_array<CapabilityInfo>({
    {Capability::kRc,              "rc",               "RC QPs"},
    {Capability::kUc,              "uc",               "UC QPs"},
    {Capability::kUd,              "ud",               "UD QPs and address handles"},
    {Capability::kXrc,             "xrc",              "XRC", Capability::kSrq, kabi::kDeviceXrc},
    {Capability::kImmediate,       "immediate",        "immediate data"},
    {Capability::kWrite,           "write",            "RDMA_WRITE"},
    {Capability::kRead,            "read",             "RDMA_READ"},
    {Capability::kAtomics,         "atomics",          "compare-and-swap and fetch-and-add"},
    {Capability::kAtomicWrite,     "atomic-write",     "ATOMIC_WRITE", {}, kabi::kDeviceAtomicWrite},
    {Capability::kFlush,           "flush",            "FLUSH"},
    {Capability::kFlushGlobal,     "flush-global",     "FLUSH for global visibility", Capability::kFlush, kabi::kDeviceFlushGlobal},
    {Capability::kFlushPersistent, "flush-persistent", "FLUSH for persistence", Capability::kFlush, kabi::kDeviceFlushPersistent},
    {Capability::kWindows,         "windows",          "memory windows", {}, kabi::kDeviceWindows | kabi::kDeviceWindowsType2B},
    {Capability::kInvalidate,      "invalidate",       "LOCAL_INV and SEND_WITH_INV", {}, kabi::kDeviceMemoryManagement},
    {Capability::kSrq,             "srq",              "SRQs"},
    {Capability::kSrqResize,       "srq-resize",       "resizing an SRQ", Capability::kSrq, kabi::kDeviceSrqResize},
    {Capability::kMulticast,       "multicast",        "multicast", Capability::kUd},
    {Capability::kOdp,             "odp",              "on-demand paging", {}, kabi::kDeviceOnDemandPaging},
    {Capability::kImplicitOdp,     "implicit-odp",     "implicit on-demand paging", Capability::kOdp},
    {Capability::kDeviceMemory,    "device-memory",    "device memory"},
    {Capability::kZeroBased,       "zero-based",       "IBV_ACCESS_ZERO_BASED on an MR"},
    {Capability::kHugeTlb,         "hugetlb",          "IBV_ACCESS_HUGETLB"},
    {Capability::kReregMr,         "rereg-mr",         "ibv_rereg_mr"},
    {Capability::kResizeCq,        "resize-cq",        "ibv_resize_cq"},
    {Capability::kExtendedCq,      "extended-cq",      "ibv_create_cq_ex"},
    {Capability::kTimestamps,      "timestamps",       "completion timestamps", Capability::kExtendedCq},
    {Capability::kWrApi,           "wr-api",           "the ibv_wr_* API"},
    {Capability::kParentDomains,   "parent-domains",   "parent and thread domains"},
    {Capability::kQueryQp,         "query-qp",         "ibv_query_qp"},
    {Capability::kSqd,             "sqd",              "the SQD state"},
    {Capability::kModifyCq,        "modify-cq",        "ibv_modify_cq"},
    {Capability::kDmaBuf,          "dmabuf",           "ibv_reg_dmabuf_mr"},
});
// clang-format on

constexpr const CapabilityInfo& InfoOf(Capability capability) {
  return kCapabilities[static_cast<size_t>(capability)];
}

// A set of capabilities.
struct Capabilities {
  static constexpr Capabilities All() {
    return FromBits((uint64_t{1} << kCapabilities.size()) - 1);
  }
  static constexpr Capabilities FromBits(uint64_t mask) {
    Capabilities set;
    set.bits = mask;
    return set;
  }

  constexpr Capabilities() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): one is a set of one.
  constexpr Capabilities(Capability one) : bits(uint64_t{1} << static_cast<int>(one)) {}

  constexpr bool Empty() const { return bits == 0; }
  constexpr bool Has(Capabilities all) const { return (all - *this).Empty(); }
  constexpr bool operator==(const Capabilities&) const = default;
  friend constexpr Capabilities operator|(Capabilities a, Capabilities b) {
    return FromBits(a.bits | b.bits);
  }
  friend constexpr Capabilities operator-(Capabilities a, Capabilities b) {
    return FromBits(a.bits & ~b.bits);
  }

  // The set without those capabilities, and without any that depend on them.
  Capabilities Without(Capabilities removed) const;
  // As in "ATOMIC_WRITE (atomic-write), SRQs (srq)".
  std::string Text() const;

  uint64_t bits = 0;
};

constexpr Capabilities operator|(Capability a, Capability b) {
  return Capabilities(a) | Capabilities(b);
}

// For the access flags of an MR.
Capabilities NeededForAccess(uint32_t access);

// Empty for a type that no profile has.
std::optional<Capability> NeededFor(kabi::QpType type);

}  // namespace urxe
