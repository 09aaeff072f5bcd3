#include "emulator/memory/region.h"

#include <cstdlib>

#include "emulator/journal/journal_entry.h"
#include "emulator/memory/mappings.h"
#include "emulator/profile/names.h"

namespace urxe::memory {
namespace {

constexpr uint32_t kRemoteChanges = kabi::kAccessRemoteWrite | kabi::kAccessRemoteAtomic;

Result<> AdmitImplicit(const Region& region, const Profile& profile) {
  if (auto able = profile.Require(Capability::kImplicitOdp); !able) return able;
  if (region.iova != 0 || region.Has(kabi::kAccessHugeTlb)) {
    return Refuse(EINVAL, "an implicit MR takes neither an iova nor IBV_ACCESS_HUGETLB");
  }
  return {};
}

// The file of `urxe crashtest` stands for persistent memory, which Linux does not write back.
Result<> CheckFiles(UserRange pinned_for_writing) {
  const char* journal = std::getenv(journal::kJournalVariable);
  for (const Vma& vma : WrittenBackIn(pinned_for_writing)) {
    if (journal != nullptr &&
        Maps(vma, fmt::format("{}/{}", journal, journal::kJournalledFileName)))
      continue;
    return Refuse(EFAULT,
                  "since Linux 6.5 a shared mapping of the file {:?} cannot be pinned for writing; "
                  "use tmpfs, DAX or IBV_ACCESS_ON_DEMAND",
                  vma.path);
  }
  return {};
}

}  // namespace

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
  if ((start - region.iova) % PageSize() != 0) {
    return Refuse(EINVAL, "iova {:#x} and address {:#x} differ in their offset within a page",
                  region.iova, start);
  }
  if (auto allowed = CheckAccess(region.access, profile); !allowed) return allowed;
  if (region.IsImplicit()) return AdmitImplicit(region, profile);
  // Linux counts pages, and so finds one in no bytes at an address inside it.
  if (size == 0 && start % PageSize() == 0) return Refuse(EINVAL, "the length is 0");
  if (size > profile.max_mr_size) {
    return Refuse(EINVAL, "length {} exceeds max_mr_size {}", size, profile.max_mr_size);
  }
  const uintptr_t end = start + size;
  if (end < start || end + PageSize() < end ||
      (size != 0 && region.iova + (size - 1) < region.iova)) {
    return Refuse(EINVAL, "{} bytes run past the end of the address space", size);
  }
  const bool writable = region.IsWritable();
  const bool pins = !region.Has(kabi::kAccessOnDemand) && region.pin == PinId::kNone;
  if (pins && !FaultIn(region.memory, writable)) {
    return Refuse(EFAULT, "the {} bytes at {:#x} are not all {} memory", size, start,
                  writable ? "writable" : "readable");
  }
  if (profile.quirks.flush_needs_persistent_memory && region.Has(kabi::kAccessFlushPersistent)) {
    if (IsFileBacked(region.memory)) return {};
    return Refuse(
        EINVAL,
        "IBV_ACCESS_FLUSH_PERSISTENT needs persistent memory, or here a shared mapping of a file");
  }
  return pins && writable && profile.quirks.no_writable_file_pins ? CheckFiles(region.PinnedPages())
                                                                  : Result<>();
}

}  // namespace urxe::memory
