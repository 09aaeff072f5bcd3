#include "tools/commands/crashtest/cut.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace urxe::crashtest {
namespace {

enum class Fate { kMissing, kPresent, kLosesStart, kLosesEnd, kLosesMiddle };
constexpr uint64_t kFatesOfAtomic = 2;
constexpr uint64_t kTears = 3;

// Were the newest operation a store that is missing, the image would be an earlier moment's.
bool NewestIsStore(const Replay& replay) {
  return replay.Position() != 0 && replay.Whole().operations[replay.Position() - 1].IsStore();
}

uint64_t FatesOf(const Operation& operation) {
  return kFatesOfAtomic + (operation.CanTear() ? kTears : 0);
}

class Cutter {
 public:
  Cutter(const Recipe& recipe, size_t at_risk)
      : recipe_(recipe), random_(recipe.seed), at_risk_(at_risk), odds_(Below(2) == 0 ? 2 : 8) {
    // Mostly, what a commit depends on comes just before it.
    if (at_risk > 1) victim_ = Below(2) == 0 ? at_risk - 2 : Below(at_risk - 1);
  }

  // For each operation at risk, in order.
  Range NextLoss(const Operation& operation, bool must_show) {
    return LossIn(operation, ImpairmentFor(operation, next_++, must_show));
  }

 private:
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  Fate AnyTear() { return static_cast<Fate>(kFatesOfAtomic + Below(kTears)); }

  Fate ImpairmentFor(const Operation& operation, size_t index, bool must_show) {
    const bool newest = index + 1 == at_risk_;
    switch (recipe_.pattern) {
      case Pattern::kOnlyNewest:
        return must_show ? Fate::kPresent : Fate::kMissing;
      case Pattern::kOneMissing:
        return index == victim_ ? Fate::kMissing : Fate::kPresent;
      case Pattern::kNewestTorn:
        return newest ? AnyTear() : Fate::kPresent;
      case Pattern::kOneTorn:
        return index == victim_ ? AnyTear() : Fate::kPresent;
      case Pattern::kAllPresent:
        return Fate::kPresent;
      case Pattern::kRandom:
        if (Below(odds_) != 0) return Fate::kPresent;
        return must_show || Below(2) == 0 ? AnyTear() : Fate::kMissing;
      case Pattern::kNumbered:
        break;
    }
    const uint64_t skipped = must_show ? 1 : 0;
    const uint64_t fates = FatesOf(operation) - skipped;
    return static_cast<Fate>(skipped +
                             std::exchange(recipe_.number, recipe_.number / fates) % fates);
  }

  Range LossIn(const Operation& operation, Fate fate) {
    if (fate == Fate::kPresent) return {};
    if (fate == Fate::kMissing || !operation.CanTear()) return operation.range;
    // A tear shows only between bytes that change.
    const Range torn = operation.changed.Size() > 1 ? operation.changed : operation.range;
    const auto draw = [&] { return torn.begin + 1 + Below(torn.Size() - 1); };
    const uint64_t tear = draw();
    if (fate == Fate::kLosesStart) return {operation.range.begin, tear};
    if (fate == Fate::kLosesEnd) return {tear, operation.range.end};
    const uint64_t other = draw();
    return {std::min(tear, other), std::max(tear, other) + (tear == other ? 1 : 0)};
  }

  Recipe recipe_;
  std::mt19937_64 random_;
  size_t at_risk_;
  uint64_t odds_;
  size_t victim_ = 0;
  size_t next_ = 0;
};

}  // namespace

double CutsAt(const Replay& replay) {
  const size_t tearable = replay.TearableAtRisk();
  const double all = std::pow(kFatesOfAtomic + kTears, tearable) *
                     std::pow(kFatesOfAtomic, replay.AtRisk().size() - tearable);
  if (!NewestIsStore(replay)) return all;
  const auto fates = static_cast<double>(FatesOf(replay.Whole().operations[replay.Position() - 1]));
  return all / fates * (fates - 1);
}

Cut CutBy(const Recipe& recipe, const Replay& replay) {
  Cutter cutter(recipe, replay.AtRisk().size());
  Cut cut;
  for (const auto& [index, bytes] : replay.AtRisk()) {
    const Range lost =
        cutter.NextLoss(replay.Whole().operations[index], index + 1 == replay.Position());
    if (!lost.Empty()) cut.push_back({index, lost});
  }
  return cut;
}

Range LossOf(const Cut& cut, size_t operation) {
  const auto loss = std::ranges::lower_bound(cut, operation, {}, &Loss::operation);
  return loss != cut.end() && loss->operation == operation ? loss->range : Range{};
}

std::vector<Patch> Survivors(const Cut& cut, const Replay& replay) {
  std::vector<Piece> pieces = replay.PiecesAtRisk();
  // From the newest, so that bytes which are written many times cost only once.
  std::ranges::reverse(pieces);
  std::vector<Patch> patches;
  RangeSet taken;
  for (const Piece& piece : pieces) {
    const Store& store = replay.Whole().stores[piece.store];
    for (const Range kept : piece.range.Without(LossOf(cut, store.operation))) {
      for (const Range shown : taken.Add(kept)) patches.push_back(store.patch.Part(shown));
    }
  }
  std::ranges::sort(patches, {}, &Patch::offset);
  return patches;
}

}  // namespace urxe::crashtest
