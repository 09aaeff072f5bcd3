// Binding and invalidating memory windows.

#include "emulator/memory/key_table.h"
#include "emulator/profile/names.h"

namespace urxe::memory {

using kabi::WindowType;

// By its index alone: the program's ibv_mw does not follow the binds of a type 2 window.
std::optional<WindowType> KeyTable::TypeOfWindow(Key key) const {
  const std::optional<Window>& window = SlotOf(key).window;
  return window && HasIndexOf(key) ? std::optional(window->type) : std::nullopt;
}

Granted KeyTable::CheckBinding(const Binding& binding, Domain domain) const {
  const Region* region = RegionOf(binding.region);
  const uint32_t key = Value(binding.region);
  if (region == nullptr) return Deny("no MR has the key {:#x}", key);
  if (region->domain != domain) return Deny("MR {:#x} is in another PD than the QP", key);
  if (region->Has(kabi::kAccessZeroBased)) return Deny("MR {:#x} is zero-based", key);
  if (const uint32_t unknown = binding.access & ~kabi::kAccessKnown) {
    return Deny("{} is no access flag", AccessNames(unknown));
  }
  const bool changes =
      (binding.access & (kabi::kAccessRemoteWrite | kabi::kAccessRemoteAtomic)) != 0;
  const uint32_t needed = kabi::kAccessMwBind | (changes ? kabi::kAccessLocalWrite : 0);
  if (const uint32_t missing = needed & ~region->access)
    return Deny("MR {:#x} lacks {}", key, AccessNames(missing));
  if (!region->Covers(binding.address, binding.length)) {
    return Deny("{} bytes at {:#x} are outside MR {:#x}", binding.length, binding.address, key);
  }
  return {};
}

Granted KeyTable::Bind(const Binding& binding, Domain domain, uint32_t qpn) {
  const std::optional<WindowType> type = TypeOfWindow(binding.window);
  if (!type) return Deny("no MW has the key {:#x}", Value(binding.window));
  Entry& entry = SlotOf(binding.window);
  Window& window = *entry.window;  // NOLINT(bugprone-unchecked-optional-access): it has a type.
  if (entry.region.domain != domain) return Deny("{} is in another PD than the QP", entry.Name());
  if (type == WindowType::kTwo) {
    if (window.IsBound())
      return Deny("{} is of type 2, and must be invalidated first", entry.Name());
    if (binding.length == 0)
      return Deny("{} is of type 2, and cannot be bound to no bytes", entry.Name());
  } else if ((binding.access & kabi::kAccessZeroBased) != 0) {
    return Deny("{} is of type 1, and cannot be zero-based", entry.Name());
  }
  if (binding.length != 0) {
    if (auto allowed = CheckBinding(binding, domain); !allowed) return allowed;
  }

  Unbind(window);
  entry.key = Key{IndexOf(entry.key) << 8 | (Value(binding.new_key) & 0xff)};
  if (binding.length == 0) return {};
  Entry& beneath = SlotOf(binding.region);
  ++beneath.windows;
  window.bound_to = binding.region;
  window.qpn = qpn;
  constexpr uint32_t kInherited = kabi::kAccessOnDemand | kRelaxedAccess;
  const DmaRange shown = beneath.region.BytesAt(binding.address, binding.length);
  entry.region = {domain, shown.origin, binding.address,
                  (binding.access & ~kInherited) | (beneath.region.access & kInherited), shown.pin};
  return {};
}

Granted KeyTable::Invalidate(Key key, const Accessor& accessor) {
  if (auto found = Find(key, accessor); !found) return Pass(found);
  Entry& entry = SlotOf(key);
  if (!entry.window || entry.window->type != WindowType::kTwo) {
    return Deny("{} is no type 2 window, and cannot be invalidated", entry.Name());
  }
  Unbind(*entry.window);
  return {};
}

void KeyTable::Unbind(Window& window) {
  CompleteDeferred();
  const Key region = std::exchange(window.bound_to, Key{});
  // A context that closes destroys its objects in any order.
  if (RegionOf(region) != nullptr) --SlotOf(region).windows;
}

}  // namespace urxe::memory
