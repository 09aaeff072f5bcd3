// A device's memory regions and windows by key, and the checks on every access through one. A call
// that changes a key needs the whole process's lock, or that of merged shards. Others need any
// shard's.
#pragma once

#include <bitset>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "emulator/memory/region.h"
#include "emulator/os/entropy.h"

namespace urxe::memory {

// A region's lkey is its rkey too, except under `urxe check`. A window's lowest byte changes with
// each bind.
enum class Key : uint32_t {};

constexpr uint32_t Value(Key key) { return static_cast<uint32_t>(key); }

// What is needed to check an operation against the ODP capabilities.
struct PagingUse {
  uint32_t operation = 0;    // kabi::kOdp*
  uint32_t allowed = 0;      // On its transport.
  uint32_t* used = nullptr;  // Where that transport's are noted, for an audit.
};

// On whose behalf a key is used.
struct Accessor {
  Domain domain;
  // The QP through which a peer's request has come. Only those can use a window.
  std::optional<uint32_t> remote_through;
  PagingUse paging;
};

// The arguments of a window's bind.
struct Binding {
  Key window;
  Key new_key;
  Key region;
  uint64_t address;
  uint64_t length;
  uint32_t access;
};

// The memory, or why it is denied.
using Resolved = tl::expected<DmaRange, std::string>;
// Nothing, or why it is denied.
using Granted = tl::expected<void, std::string>;

class KeyTable {
 public:
  // Holds accesses that have passed their key checks but are not done yet. The table has them
  // completed before it revokes or changes any key.
  class DeferredAccesses {
   public:
    // Must also remove this object from the table.
    virtual void CompleteAccesses() = 0;

   protected:
    ~DeferredAccesses() = default;
  };

  // Keys are random, because nothing else protects the memory from a remote attacker.
  Key Add(const Region& region) { return Insert({.region = region}); }
  Key AddWindow(Domain domain, kabi::WindowType type);
  void Remove(Key key);

  // Gives regions an lkey that differs in its lowest byte. Either key works for any access.
  void SeparateLocalKeys() { local_bits_ = 0xb6; }
  Key LocalKey(Key region) const { return Key{Value(region) ^ local_bits_}; }
  // Null unless the key is a region's.
  const Region* RegionOf(Key key) const;
  // These take the key of a region.
  void Replace(Key key, const Region& region);
  uint32_t WindowsOn(Key key) const { return SlotOf(key).windows; }

  Resolved Resolve(Key key, const Accessor& accessor, uint32_t access, uint64_t address,
                   uint64_t length) const;
  Resolved ResolveWhole(Key key, const Accessor& accessor, uint32_t access) const;
  // Of a key that resolves.
  bool IsOnDemand(Key key) const { return SlotOf(key).region.Has(kabi::kAccessOnDemand); }
  bool IsRelaxed(Key key) const { return SlotOf(key).region.Has(kRelaxedAccess); }
  bool IsUnordered(Key key) const { return SlotOf(key).region.Has(kabi::kAccessUnordered); }

  void AddDeferred(DeferredAccesses& accesses) {
    const std::lock_guard lock(deferring_);
    deferred_.push_back(&accesses);
  }
  void RemoveDeferred(DeferredAccesses& accesses) {
    const std::lock_guard lock(deferring_);
    std::erase(deferred_, &accesses);
  }

  // These are in key_table_windows.cc.
  std::optional<kabi::WindowType> TypeOfWindow(Key key) const;
  Granted Bind(const Binding& binding, Domain domain, uint32_t qpn);
  Granted Invalidate(Key key, const Accessor& accessor);

 private:
  struct Window {
    kabi::WindowType type;
    Key bound_to{};    // 0 for nothing.
    uint32_t qpn = 0;  // That bound it.

    bool IsBound() const { return bound_to != Key{}; }
  };
  struct alignas(64) Entry {
    std::string Name() const;

    Region region;  // Of a window: the part of its MR that it shows.
    Key key{};      // 0 in a free slot.
    uint32_t windows = 0;
    std::optional<Window> window;
  };

  static uint32_t IndexOf(Key key) { return Value(key) >> 8; }
  // Keys are chosen to have slots of their own, so a lookup reads one cache line.
  const Entry& SlotOf(Key key) const { return slots_[IndexOf(key) & (slots_.size() - 1)]; }
  Entry& SlotOf(Key key) { return slots_[IndexOf(key) & (slots_.size() - 1)]; }
  // Whether an entry has this key, but for its lowest byte.
  bool HasIndexOf(Key key) const {
    return IndexOf(key) != 0 && IndexOf(SlotOf(key).key) == IndexOf(key);
  }
  bool IsRegion(const Entry& entry, Key key) const {
    return !entry.window && (entry.key == key || entry.key == LocalKey(key));
  }
  Key Insert(const Entry& entry);
  void Retire(uint32_t index);
  bool IsRetired(uint32_t index) const {
    return retired_[0][index % kRetiredBits] || retired_[1][index % kRetiredBits];
  }
  tl::expected<const Entry*, std::string> Find(Key key, const Accessor& accessor) const;
  tl::expected<const Entry*, std::string> FindUsable(Key key, const Accessor& accessor,
                                                     uint32_t access) const;
  Granted CheckBinding(const Binding& binding, Domain domain) const;
  void Unbind(Window& window);
  void CompleteDeferred();

  std::vector<Entry> slots_ = std::vector<Entry>(16);
  size_t used_ = 0;
  uint32_t local_bits_ = 0;
  // The low bits of the indexes that have gone lately, and that a peer may still hold, in two
  // generations. The first key brings the memory, so that removing one cannot fail.
  static constexpr uint32_t kRetiredBits = 1 << 20;
  std::vector<std::bitset<kRetiredBits>> retired_;
  uint64_t retirements_ = 0;
  std::mutex deferring_;
  std::vector<DeferredAccesses*> deferred_;
  Entropy random_;
};

// The cause to give when an access that the key permits faults.
[[gnu::cold]] std::string MemoryIsGone(Key key);

template <typename... Args>
[[gnu::cold]] tl::unexpected<std::string> Deny(fmt::format_string<Args...> cause, Args&&... args) {
  return tl::unexpected(fmt::format(cause, std::forward<Args>(args)...));
}

}  // namespace urxe::memory
