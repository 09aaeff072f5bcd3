#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "tools/commands/crashtest/history.h"

namespace urxe::crashtest {

// A part of a store.
struct Piece {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted operator.
  auto operator<=>(const Piece&) const = default;

  size_t store;
  Range range;
};

// Walks through a history, and knows which bytes no completed persistent FLUSH has covered.
class Replay {
 public:
  explicit Replay(const History& history) : history_(history) {}

  const History& Whole() const { return history_; }
  // How many operations have happened.
  size_t Position() const { return position_; }

  // Lets the next one happen. Returns what it has made persistent, oldest first.
  std::vector<Piece> Step();

  // The operations that have bytes at risk, and how many.
  const std::map<size_t, uint64_t>& AtRisk() const { return at_risk_; }
  size_t TearableAtRisk() const { return tearable_; }
  // Oldest first.
  std::vector<Piece> PiecesAtRisk() const;

 private:
  Range WithWholeAtomics(Range flushed) const;
  std::vector<Piece> Persist(Range flushed, size_t flush);
  void Secure(const Piece& piece);

  const History& history_;
  size_t position_ = 0;
  size_t next_store_ = 0;
  std::map<Range, std::vector<size_t>> pieces_;
  std::map<size_t, uint64_t> at_risk_;
  size_t tearable_ = 0;
};

}  // namespace urxe::crashtest
