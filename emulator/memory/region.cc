#include "emulator/memory/region.h"

#include <unistd.h>

#include "emulator/memory/persistent_memory.h"
#include "emulator/profile/names.h"

namespace urxe::memory {
namespace {

constexpr uint32_t kRemoteChanges = kabi::kAccessRemoteWrite | kabi::kAccessRemoteAtomic;
// The kernel pins for writing if the region, or a window on it, can be written.
constexpr uint32_t kAnyChange = kRemoteChanges | kabi::kAccessLocalWrite | kabi::kAccessMwBind;

Result<> AdmitImplicit(const Region& region, const Profile& profile) {
  if (auto able = profile.Require(Capability::kImplicitOdp); !able) return able;
  if (region.iova != 0 || region.Has(kabi::kAccessHugeTlb)) {
    return Refuse(EINVAL, "an implicit MR takes neither an iova nor IBV_ACCESS_HUGETLB");
  }
  return {};
}

}  // namespace

uint64_t Region::PinnedBytes() const {
  const uintptr_t page = getpagesize();
  return Has(kabi::kAccessOnDemand) ? 0
                                    : (memory.start % page + memory.size + page - 1) / page * page;
}

bool Region::Covers(uint64_t address, uint64_t length) const {
  const uint64_t offset = address - Base();
  return address >= Base() && offset <= memory.size && length <= memory.size - offset;
}

Result<> CheckAccess(uint32_t access, const Profile& profile) {
  if (const uint32_t unknown = access & ~kabi::kAccessKnown) {
    return Refuse(EINVAL, "{} is no access flag", AccessNames(unknown));
  }
  if ((access & kRemoteChanges) != 0 && (access & kabi::kAccessLocalWrite) == 0) {
    return Refuse(EINVAL, "{} needs IBV_ACCESS_LOCAL_WRITE", AccessNames(access & kRemoteChanges));
  }
  if (profile.quirks.unordered_only && (access & kabi::kAccessUnordered) == 0) {
    return Refuse(EOPNOTSUPP, "the device lacks ordered MRs; add IBV_ACCESS_UNORDERED");
  }
  return profile.RequireForAccess(access);
}

Result<> Admit(const Region& region, const Profile& profile) {
  const auto [start, size] = region.memory;
  if ((start - region.iova) % getpagesize() != 0) {
    return Refuse(EINVAL, "iova {:#x} and address {:#x} differ in their offset within a page",
                  region.iova, start);
  }
  if (auto allowed = CheckAccess(region.access, profile); !allowed) return allowed;
  if (region.IsImplicit()) return AdmitImplicit(region, profile);
  if (size == 0) return Refuse(EINVAL, "the length is 0");
  if (size > profile.max_mr_size) {
    return Refuse(EINVAL, "length {} exceeds max_mr_size {}", size, profile.max_mr_size);
  }
  const uintptr_t end = start + size;
  if (end < start || end + getpagesize() < end || region.iova + (size - 1) < region.iova) {
    return Refuse(EINVAL, "{} bytes run past the end of the address space", size);
  }
  const bool writable = region.Has(kAnyChange);
  if (!region.Has(kabi::kAccessOnDemand) && !FaultIn(region.memory, writable)) {
    return Refuse(EFAULT, "the {} bytes at {:#x} are not all {} memory", size, start,
                  writable ? "writable" : "readable");
  }
  if (profile.quirks.flush_needs_persistent_memory && region.Has(kabi::kAccessFlushPersistent) &&
      !IsFileBacked(region.memory)) {
    return Refuse(
        EINVAL,
        "IBV_ACCESS_FLUSH_PERSISTENT needs persistent memory, or here a shared mapping of a file");
  }
  return {};
}

}  // namespace urxe::memory
