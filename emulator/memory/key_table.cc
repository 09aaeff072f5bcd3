#include "emulator/memory/key_table.h"

#include <utility>

#include "emulator/profile/names.h"
#include "emulator/profile/usage.h"

namespace urxe::memory {

std::string KeyTable::Entry::Name() const {
  return fmt::format("{} {:#x}", window ? "MW" : "MR", Value(key));
}

Key KeyTable::Insert(const Entry& entry) {
  retired_.resize(2);
  if (used_ == slots_.size() / 4 * 3) {
    // Doubling keeps the slots of any two keys apart.
    for (const Entry& kept : std::exchange(slots_, std::vector<Entry>(2 * slots_.size()))) {
      if (kept.key != Key{}) SlotOf(kept.key) = kept;
    }
  }
  Key key{};
  while (IndexOf(key) == 0 || SlotOf(key).key != Key{} || IsRetired(IndexOf(key)))
    key = Key{random_()};
  ++used_;
  SlotOf(key) = entry;
  return SlotOf(key).key = key;
}

Key KeyTable::AddWindow(Domain domain, kabi::WindowType type) {
  return Insert({.region = {domain}, .window = Window{type}});
}

void KeyTable::Remove(Key key) {
  if (!HasIndexOf(key)) return;
  CompleteDeferred();
  Entry& entry = SlotOf(key);
  if (entry.window) Unbind(*entry.window);
  entry = {};
  --used_;
  Retire(IndexOf(key));
}

void KeyTable::Retire(uint32_t index) {
  constexpr size_t kGeneration = 1 << 16;
  auto& generation = retired_[retirements_ / kGeneration % 2];
  if (retirements_ % kGeneration == 0) generation.reset();
  generation.set(index % kRetiredBits);
  ++retirements_;
}

void KeyTable::Replace(Key key, const Region& region) {
  CompleteDeferred();
  SlotOf(key).region = region;
}

void KeyTable::CompleteDeferred() {
  while (!deferred_.empty()) deferred_.back()->CompleteAccesses();
}

const Region* KeyTable::RegionOf(Key key) const {
  const Entry& entry = SlotOf(key);
  return HasIndexOf(key) && IsRegion(entry, key) ? &entry.region : nullptr;
}

tl::expected<const KeyTable::Entry*, std::string> KeyTable::Find(Key key,
                                                                 const Accessor& accessor) const {
  const Entry& entry = SlotOf(key);
  if (!HasIndexOf(key) || (!entry.window && !IsRegion(entry, key)))
    return Deny("no MR has the key {:#x}", Value(key));
  if (entry.window && entry.key != key)
    return Deny("the key {:#x} is not the current one of {}", Value(key), entry.Name());
  if (entry.region.domain != accessor.domain)
    return Deny("{} is in another PD than the QP", entry.Name());
  const std::optional<Window>& window = entry.window;
  if (window && window->type == kabi::WindowType::kTwo && window->IsBound() &&
      accessor.remote_through.value_or(window->qpn) != window->qpn) {
    return Deny("{} was bound through another QP, {:#x}", entry.Name(), window->qpn);
  }
  return &entry;
}

tl::expected<const KeyTable::Entry*, std::string> KeyTable::FindUsable(Key key,
                                                                       const Accessor& accessor,
                                                                       uint32_t access) const {
  auto found = Find(key, accessor);
  if (!found) return found;
  const Entry& entry = **found;
  if (entry.window && !accessor.remote_through) return Deny("{} has no lkey", entry.Name());
  if (entry.window && !entry.window->IsBound()) return Deny("{} is not bound", entry.Name());
  if (const uint32_t missing = access & ~entry.region.access) {
    return Deny("{} lacks {}", entry.Name(), AccessNames(missing));
  }
  if (entry.region.Has(kabi::kAccessOnDemand)) {
    const auto [operation, allowed, used] = accessor.paging;
    if ((operation & ~allowed) != 0)
      return Deny("{} is paged on demand, and the transport's odp_caps lack this operation",
                  entry.Name());
    if (used != nullptr) Usage::Include(*used, operation);
  }
  return found;
}

Resolved KeyTable::Resolve(Key key, const Accessor& accessor, uint32_t access, uint64_t address,
                           uint64_t length) const {
  auto found = FindUsable(key, accessor, access);
  if (!found) return Pass(found);
  const Region& region = (*found)->region;
  if (!region.Covers(address, length)) {
    return Deny("{} bytes at {:#x} are outside {} ({} bytes at {:#x})", length, address,
                (*found)->Name(), region.memory.size, region.Base());
  }
  return region.BytesAt(address, length);
}

Resolved KeyTable::ResolveWhole(Key key, const Accessor& accessor, uint32_t access) const {
  auto found = FindUsable(key, accessor, access);
  if (!found) return Pass(found);
  if ((*found)->window) return Deny("a whole MR cannot be reached through {}", (*found)->Name());
  return DmaRange{(*found)->region.memory, (*found)->region.pin};
}

std::string MemoryIsGone(Key key) {
  return fmt::format(
      "the memory of MR {:#x} is gone: it is paged on demand and not there, its file was "
      "truncated, or it was unmapped without libc",
      Value(key));
}

}  // namespace urxe::memory
