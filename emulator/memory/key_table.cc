#include "emulator/memory/key_table.h"

#include <unistd.h>

#include <cerrno>

#include "emulator/profile/names.h"
#include "kabi/verbs.h"

namespace urxe::memory {
namespace {

constexpr uint32_t kRemoteChanges = kabi::kAccessRemoteWrite | kabi::kAccessRemoteAtomic;
// The kernel pins for writing if the region, or a window on it, can be written.
constexpr uint32_t kAnyChange = kRemoteChanges | kabi::kAccessLocalWrite | kabi::kAccessMwBind;

uint32_t Value(Key key) { return static_cast<uint32_t>(key); }

Result<> CheckAccess(uint32_t access, const Profile& profile) {
  if (const uint32_t unknown = access & ~kabi::kAccessKnown) {
    return Refuse(EINVAL, "{} is no access flag", AccessNames(unknown));
  }
  if ((access & kRemoteChanges) != 0 && (access & kabi::kAccessLocalWrite) == 0) {
    return Refuse(EINVAL, "{} needs IBV_ACCESS_LOCAL_WRITE", AccessNames(access & kRemoteChanges));
  }
  if (const uint32_t missing = access & ~kabi::kAccessOptional & ~profile.mr_access) {
    return Refuse(EOPNOTSUPP, "the device lacks {}", AccessNames(missing));
  }
  return {};
}

}  // namespace

Result<> Admit(const Region& region, const Profile& profile) {
  const auto [start, size] = region.memory;
  if ((start - region.iova) % getpagesize() != 0) {
    return Refuse(EINVAL, "iova {:#x} and address {:#x} differ in their offset within a page",
                  region.iova, start);
  }
  if (auto allowed = CheckAccess(region.access, profile); !allowed) return allowed;
  if (size == 0) return Refuse(EINVAL, "the length is 0");
  if (size > profile.max_mr_size) {
    return Refuse(EINVAL, "length {} exceeds max_mr_size {}", size, profile.max_mr_size);
  }
  const uintptr_t end = start + size;
  if (end < start || end + getpagesize() < end || region.iova + (size - 1) < region.iova) {
    return Refuse(EINVAL, "{} bytes run past the end of the address space", size);
  }
  const bool writable = (region.access & kAnyChange) != 0;
  if (!FaultIn(region.memory, writable)) {
    return Refuse(EFAULT, "the {} bytes at {:#x} are not all {} memory", size, start,
                  writable ? "writable" : "readable");
  }
  return {};
}

Key KeyTable::Add(const Region& region) {
  while (true) {
    const Key key{random_()};
    if (Value(key) != 0 && regions_.emplace(key, region).second) return key;
  }
}

tl::expected<const Region*, std::string> KeyTable::Find(Key key, Domain domain,
                                                        uint32_t access) const {
  const auto found = regions_.find(key);
  if (found == regions_.end()) {
    return tl::unexpected(fmt::format("no MR has the key {:#x}", Value(key)));
  }
  const Region& region = found->second;
  if (region.domain != domain) {
    return tl::unexpected(fmt::format("MR {:#x} is in another PD than the QP", Value(key)));
  }
  if (const uint32_t missing = access & ~region.access) {
    return tl::unexpected(fmt::format("MR {:#x} lacks {}", Value(key), AccessNames(missing)));
  }
  return &region;
}

Resolved KeyTable::Resolve(Key key, Domain domain, uint32_t access, uint64_t iova,
                           uint64_t length) const {
  auto found = Find(key, domain, access);
  if (!found) return Pass(found);
  const Region& region = **found;
  const uint64_t offset = iova - region.iova;
  if (iova < region.iova || offset > region.memory.size || length > region.memory.size - offset) {
    return tl::unexpected(fmt::format("{} bytes at {:#x} are outside MR {:#x} ({} bytes at {:#x})",
                                      length, iova, Value(key), region.memory.size, region.iova));
  }
  return region.memory.Part(offset, length);
}

Resolved KeyTable::ResolveWhole(Key key, Domain domain, uint32_t access) const {
  auto found = Find(key, domain, access);
  if (!found) return Pass(found);
  return (*found)->memory;
}

std::string MemoryIsGone(Key key) {
  return fmt::format("the memory of MR {:#x} has been unmapped, protected or truncated",
                     Value(key));
}

}  // namespace urxe::memory
