// What programs have asked of a device, for `urxe audit`. The processes of a run share it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "emulator/profile/profile.h"

namespace urxe {

enum class ObjectKind : uint8_t {
  kPd,
  kThreadDomain,
  kXrcDomain,
  kAh,
  kMr,
  kMw,
  kDm,
  kCq,
  kSrq,
  kQp
};

inline constexpr auto kObjectNames = std::to_array<std::string_view>(
    {"PD", "thread domain", "XRC domain", "AH", "MR", "MW", "DM", "CQ", "SRQ", "QP"});

constexpr std::string_view Name(ObjectKind kind) { return kObjectNames[static_cast<size_t>(kind)]; }

struct Usage {
  // These write only when the value changes, so on the data path they cost one load.
  template <typename T>
  static void Include(T& mask, T bits) {
    const std::atomic_ref shared(mask);
    if ((bits & ~shared.load(std::memory_order_relaxed)) != 0)
      shared.fetch_or(bits, std::memory_order_relaxed);
  }
  void Note(Capabilities used) { Include(needed.capabilities.bits, used.bits); }
  // A call has worked that this quirk would have refused.
  void Defy(bool Quirks::*quirk) {
    const std::atomic_ref defied(needed.quirks.*quirk);
    if (!defied.load(std::memory_order_relaxed)) defied.store(true, std::memory_order_relaxed);
  }
  template <typename T>
  void Reach(T Profile::*limit, uint64_t value) {
    const std::atomic_ref peak(needed.*limit);
    for (T seen = peak.load(std::memory_order_relaxed);
         value > seen && !peak.compare_exchange_weak(seen, value, std::memory_order_relaxed);) {
    }
  }

  // The least device that would have done: the capabilities and the paging that were used, and the
  // peak of each limit in any one process, as asked for. gid_tbl_len covers the highest index that
  // was sent from. The quirks are those that would have refused a call. All else is zero, and what
  // was refused does not count.
  Profile needed;
  std::atomic<bool> opened;
  // By ObjectKind: those created, less those destroyed by their own verb.
  std::array<std::atomic<int64_t>, kObjectNames.size()> left_behind;
};

}  // namespace urxe
