#include "tools/commands/crashtest/plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <random>

namespace urxe::crashtest {
namespace {

// Moments that are alike. Each shape gets its share of a sample, so that the one odd commit in a
// long history is not lost among the rest.
struct Shape {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted operator.
  auto operator<=>(const Shape&) const = default;

  bool Suits(Pattern pattern) const {
    const bool after_flush = kind == Kind::kPersisted;
    switch (pattern) {
      case Pattern::kOnlyNewest:
        return at_risk > 1 || after_flush;
      case Pattern::kOneMissing:
        return at_risk > 2;
      case Pattern::kNewestTorn:
        return can_tear;
      case Pattern::kAllPresent:
        return !after_flush;
      case Pattern::kOneTorn:
        return at_risk > 1;
      default:
        return at_risk > 1 || can_tear;
    }
  }

  unsigned magnitude;  // Of the newest operation's size. Commits are small.
  Kind kind;
  bool can_tear;
  size_t at_risk;
};

struct Moment {
  size_t position;
  double cuts;
};

using Moments = std::map<Shape, std::vector<Moment>>;

// A FLUSH only takes images away, unless it covers just a part of a store.
Moments MomentsOf(const History& history) {
  Moments moments;
  Replay replay(history);
  for (const Operation& operation : history.operations) {
    const bool splits = std::ranges::any_of(replay.Step(), [&](const Piece& piece) {
      return replay.AtRisk().contains(history.stores[piece.store].operation);
    });
    if (!operation.IsStore() && !splits) continue;
    const Shape shape{static_cast<unsigned>(std::bit_width(operation.range.Size() - 1)) / 4,
                      operation.kind, operation.CanTear(),
                      std::min<size_t>(replay.AtRisk().size(), 3)};
    moments[shape].push_back({replay.Position(), CutsAt(replay)});
  }
  return moments;
}

void AddAll(const Moments& moments, std::mt19937_64& random, std::vector<Recipe>& recipes) {
  for (const auto& [shape, alike] : moments) {
    for (const Moment& moment : alike) {
      for (uint64_t number = 0; number < static_cast<uint64_t>(moment.cuts); ++number)
        recipes.push_back({moment.position, Pattern::kNumbered, random(), number});
    }
  }
}

// Iterates over the moments of one shape, for one pattern.
struct Tour {
  // Only the random pattern has something new to show on a second visit.
  bool IsOver() const { return visits >= moments->size() && pattern != Pattern::kRandom; }
  size_t NextPosition() { return (*moments)[(start + visits++) % moments->size()].position; }

  Pattern pattern;
  const std::vector<Moment>* moments;
  size_t start;
  size_t visits = 0;
};

void AddSample(Moments& moments, size_t most, std::mt19937_64& random,
               std::vector<Recipe>& recipes) {
  constexpr int kTurnsOfTheLikeliest = 4;
  std::vector<Tour> tours;
  for (auto& [shape, alike] : moments) {
    std::ranges::shuffle(alike, random);
    for (const Pattern pattern : {Pattern::kOnlyNewest, Pattern::kOneMissing, Pattern::kNewestTorn,
                                  Pattern::kOneTorn, Pattern::kAllPresent, Pattern::kRandom}) {
      if (shape.Suits(pattern)) tours.push_back({pattern, &alike, random() % alike.size()});
    }
  }
  std::ranges::stable_sort(tours, {}, &Tour::pattern);
  while (recipes.size() < most && !tours.empty()) {
    for (Tour& tour : tours) {
      for (int turns = tour.pattern == Pattern::kOnlyNewest ? kTurnsOfTheLikeliest : 1;
           turns > 0 && !tour.IsOver() && recipes.size() < most; --turns)
        recipes.push_back({tour.NextPosition(), tour.pattern, random()});
    }
    std::erase_if(tours, [](const Tour& tour) { return tour.IsOver(); });
  }
}

}  // namespace

Plan Plan::For(const History& history, size_t most, uint64_t seed) {
  // The first image has none of the stores.
  Plan plan{.recipes = {{0, Pattern::kAllPresent, seed}}, .possible = 1};
  Moments moments = MomentsOf(history);
  for (const auto& [shape, alike] : moments) {
    for (const Moment& moment : alike) plan.possible += moment.cuts;
  }
  std::mt19937_64 random(seed);
  if (plan.possible <= static_cast<double>(most)) {
    AddAll(moments, random, plan.recipes);
  } else {
    AddSample(moments, most, random, plan.recipes);
  }
  std::ranges::stable_sort(plan.recipes, {}, &Recipe::position);
  return plan;
}

}  // namespace urxe::crashtest
