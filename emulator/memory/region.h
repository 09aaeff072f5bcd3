// What can be registered.
#pragma once

#include <cstdint>

#include "emulator/memory/dma_range.h"
#include "emulator/os/result.h"
#include "emulator/profile/profile.h"

namespace urxe::memory {

// A protection domain is only an identity.
enum class Domain : uintptr_t {};

// IBV_ACCESS_RELAXED_ORDERING, and the flag that implies it.
inline constexpr uint32_t kRelaxedAccess = 1 << 20 | kabi::kAccessUnordered;

struct Region {
  bool Has(uint32_t flags) const { return (access & flags) != 0; }
  // The address by which work requests know its first byte.
  uint64_t Base() const { return Has(kabi::kAccessZeroBased) ? 0 : iova; }
  // Of all the address space, paged on demand.
  bool IsImplicit() const {
    return Has(kabi::kAccessOnDemand) && memory.start == 0 && memory.size == SIZE_MAX;
  }
  // What hardware would pin for it.
  UserRange PinnedPages() const {
    return Has(kabi::kAccessOnDemand) ? UserRange{} : memory.Pages();
  }
  // Linux pins for writing if the region, or a window on it, can be written.
  bool IsWritable() const {
    return Has(kabi::kAccessRemoteWrite | kabi::kAccessRemoteAtomic | kabi::kAccessLocalWrite |
               kabi::kAccessMwBind);
  }
  bool Covers(uint64_t address, uint64_t length) const;
  // They must be covered.
  DmaRange BytesAt(uint64_t address, uint64_t length) const {
    return {memory.Part(address - Base(), length), pin};
  }

  Domain domain;
  UserRange memory;
  uint64_t iova;
  uint32_t access;
  PinId pin;
};

Result<> CheckAccess(uint32_t access, const Profile& profile);

// Checks a registration against the kernel's rules and the profile, and faults its pages in unless
// it is on demand. That can take long, so it is apart from the key table and needs no lock.
Result<> Admit(const Region& region, const Profile& profile);

}  // namespace urxe::memory
