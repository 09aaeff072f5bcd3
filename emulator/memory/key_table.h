// A device's memory regions by key, and the checks on every access through one.
#ifndef URXE_EMULATOR_MEMORY_KEY_TABLE_H_
#define URXE_EMULATOR_MEMORY_KEY_TABLE_H_

#include <cstdint>
#include <random>
#include <string>
#include <unordered_map>

#include "emulator/memory/user_memory.h"
#include "emulator/os/result.h"
#include "emulator/profile/profile.h"

namespace urxe::memory {

// A region's lkey is its rkey too.
enum class Key : uint32_t {};

// A protection domain is only an identity.
enum class Domain : uintptr_t {};

struct Region {
  Domain domain;
  UserRange memory;
  uint64_t iova;  // The address by which work requests know its first byte.
  uint32_t access;
};

// Checks a registration against the kernel's rules and the profile, and faults its pages in.
// That can take long, so it is apart from the table and needs no lock.
Result<> Admit(const Region& region, const Profile& profile);

// The memory, or why it is denied.
using Resolved = tl::expected<UserRange, std::string>;

class KeyTable {
 public:
  // Keys are random: they are all that stands between a stranger and the memory.
  Key Add(const Region& region);
  void Remove(Key key) { regions_.erase(key); }

  Resolved Resolve(Key key, Domain domain, uint32_t access, uint64_t iova, uint64_t length) const;
  Resolved ResolveWhole(Key key, Domain domain, uint32_t access) const;

 private:
  tl::expected<const Region*, std::string> Find(Key key, Domain domain, uint32_t access) const;

  std::unordered_map<Key, Region> regions_;
  std::random_device random_;
};

// The cause to give when an access that the key permits faults.
std::string MemoryIsGone(Key key);

}  // namespace urxe::memory

#endif  // URXE_EMULATOR_MEMORY_KEY_TABLE_H_
