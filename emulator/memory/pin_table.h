// Where the pages of each pin are now. A pin knows them by their origin: the address that they had
// when it was made.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "emulator/memory/dma_range.h"

namespace urxe::memory {

// The table touches no page. Its user holds the PageLock. Its ranges are of whole pages.
class PinTable {
 public:
  // Whose mapping some pages are in.
  enum class Owner { kProgram, kTable };

  bool IsEmpty() const { return extents_.empty(); }
  bool HasDisplaced() const { return displaced_ != 0; }
  bool Has(PinId pin) const;

  void Add(PinId pin, UserRange pages) { Insert({pin, pages.start}, {pages, Owner::kProgram}); }
  // The new pin has the other's pages of that origin.
  void Share(PinId pin, PinId other, UserRange origin);
  // Returns the table's own pages that no pin needs any more.
  std::vector<UserRange> Remove(PinId pin);

  // Where the pin's bytes of that origin are, in their order.
  std::vector<UserRange> PlacesOf(PinId pin, UserRange origin) const;

  // These two see no pin above `newest`.
  // The parts of the range in which pins have pages, by address.
  std::vector<UserRange> PinnedIn(UserRange range, PinId newest = PinId::kLast) const;
  // What was in `from` is now at `to`.
  void Move(UserRange from, uintptr_t to, Owner owner, PinId newest = PinId::kLast);

 private:
  using Origin = std::pair<PinId, uintptr_t>;
  struct Extent {
    UserRange place;
    Owner owner;
  };

  void Insert(Origin origin, Extent extent);
  Extent Take(Origin origin);
  // Cut to the range.
  std::vector<Extent> ExtentsOf(PinId pin, UserRange origin) const;
  std::vector<Origin> Overlapping(UserRange range, PinId newest) const;

  std::map<Origin, Extent> extents_;
  // By the bit width of the size, then by place. Extents overlap, and the width bounds how far
  // before a range one can start that meets it.
  std::set<std::tuple<int, uintptr_t, Origin>> by_place_;
  size_t displaced_ = 0;
};

}  // namespace urxe::memory
