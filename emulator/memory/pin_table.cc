#include "emulator/memory/pin_table.h"

#include <algorithm>
#include <bit>

namespace urxe::memory {
namespace {

int WidthOf(UserRange range) { return static_cast<int>(std::bit_width(range.size)); }

}  // namespace

void PinTable::Insert(Origin origin, Extent extent) {
  if (extent.place.size == 0) return;
  extents_.emplace(origin, extent);
  by_place_.emplace(WidthOf(extent.place), extent.place.start, origin);
  if (extent.place.start != origin.second) ++displaced_;
}

PinTable::Extent PinTable::Take(Origin origin) {
  const Extent extent = extents_.extract(origin).mapped();
  by_place_.erase({WidthOf(extent.place), extent.place.start, origin});
  if (extent.place.start != origin.second) --displaced_;
  return extent;
}

bool PinTable::Has(PinId pin) const {
  const auto first = extents_.lower_bound({pin, 0});
  return first != extents_.end() && first->first.first == pin;
}

void PinTable::Share(PinId pin, PinId other, UserRange origin) {
  uintptr_t next = origin.start;
  for (const Extent& extent : ExtentsOf(other, origin)) {
    Insert({pin, next}, extent);
    next += extent.place.size;
  }
}

std::vector<UserRange> PinTable::Remove(PinId pin) {
  std::vector<UserRange> unneeded;
  for (auto first = extents_.lower_bound({pin, 0});
       first != extents_.end() && first->first.first == pin;) {
    const auto [place, owner] = Take(first++->first);
    if (owner == Owner::kProgram) continue;
    uintptr_t next = place.start;
    for (const UserRange kept : PinnedIn(place)) {
      if (next < kept.start) unneeded.push_back({next, kept.start - next});
      next = kept.End();
    }
    if (next < place.End()) unneeded.push_back({next, place.End() - next});
  }
  return unneeded;
}

std::vector<PinTable::Extent> PinTable::ExtentsOf(PinId pin, UserRange origin) const {
  std::vector<Extent> parts;
  auto extent = extents_.upper_bound({pin, origin.start});
  if (extent != extents_.begin()) --extent;
  for (; extent != extents_.end() && extent->first < Origin{pin, origin.End()}; ++extent) {
    const auto [of, start] = extent->first;
    const auto [place, owner] = extent->second;
    const UserRange part = UserRange{start, place.size} & origin;
    if (of == pin && part.size != 0)
      parts.push_back({place.Part(part.start - start, part.size), owner});
  }
  return parts;
}

std::vector<UserRange> PinTable::PlacesOf(PinId pin, UserRange origin) const {
  std::vector<UserRange> places;
  for (const Extent& extent : ExtentsOf(pin, origin)) places.push_back(extent.place);
  return places;
}

std::vector<PinTable::Origin> PinTable::Overlapping(UserRange range, PinId newest) const {
  std::vector<Origin> origins;
  if (range.size == 0) return origins;
  for (auto entry = by_place_.begin(); entry != by_place_.end();) {
    const int width = std::get<0>(*entry);
    const uintptr_t earliest = range.start - std::min(range.start, uintptr_t{1} << width);
    const auto last = by_place_.lower_bound({width, range.End(), {}});
    for (entry = by_place_.lower_bound({width, earliest, {}}); entry != last; ++entry) {
      const Origin origin = std::get<2>(*entry);
      if (origin.first <= newest && (extents_.at(origin).place & range).size != 0)
        origins.push_back(origin);
    }
    entry = by_place_.lower_bound({width + 1, 0, {}});
  }
  return origins;
}

std::vector<UserRange> PinTable::PinnedIn(UserRange range, PinId newest) const {
  std::vector<UserRange> parts;
  for (const Origin& origin : Overlapping(range, newest))
    parts.push_back(extents_.at(origin).place & range);
  std::ranges::sort(parts, {}, &UserRange::start);
  std::vector<UserRange> runs;
  for (const UserRange part : parts) {
    if (runs.empty() || runs.back().End() < part.start) runs.push_back(part);
    runs.back().size = std::max(runs.back().size, part.End() - runs.back().start);
  }
  return runs;
}

void PinTable::Move(UserRange from, uintptr_t to, Owner owner, PinId newest) {
  for (const auto& [pin, origin] : Overlapping(from, newest)) {
    const Extent old = Take({pin, origin});
    const UserRange moved = old.place & from;
    const size_t before = moved.start - old.place.start;
    const size_t through = before + moved.size;
    Insert({pin, origin}, {old.place.Part(0, before), old.owner});
    Insert({pin, origin + before}, {{to + (moved.start - from.start), moved.size}, owner});
    Insert({pin, origin + through}, {old.place.Part(through, old.place.size - through), old.owner});
  }
}

}  // namespace urxe::memory
