#include "tools/commands/crashtest/replay.h"

#include <algorithm>

namespace urxe::crashtest {

std::vector<Piece> Replay::Step() {
  const size_t index = position_++;
  const Operation& operation = history_.operations[index];
  if (operation.kind == Kind::kPersisted)
    return Persist(WithWholeAtomics(operation.range), operation.flush);
  if (!operation.IsStore()) return {};
  at_risk_[index] = operation.range.Size();
  tearable_ += operation.CanTear() ? 1 : 0;
  const std::vector<Store>& stores = history_.stores;
  for (; next_store_ < stores.size() && stores[next_store_].operation == index; ++next_store_)
    pieces_[stores[next_store_].patch.Extent()].push_back(next_store_);
  return {};
}

// If one byte of an atomic is there, all are.
Range Replay::WithWholeAtomics(Range flushed) const {
  constexpr uint64_t kWord = 8;
  for (const uint64_t edge : {flushed.begin, flushed.end}) {
    const Range word{edge / kWord * kWord, edge / kWord * kWord + kWord};
    const auto found = pieces_.find(word);
    if (edge == word.begin || found == pieces_.end()) continue;
    if (std::ranges::any_of(found->second, [&](size_t store) {
          return history_.operations[history_.stores[store].operation].IsAtomic();
        }))
      flushed = {std::min(flushed.begin, word.begin), std::max(flushed.end, word.end)};
  }
  return flushed;
}

std::vector<Piece> Replay::Persist(Range flushed, size_t flush) {
  std::vector<Piece> persisted;
  std::vector<Piece> rests;
  auto next =
      pieces_.lower_bound({flushed.begin - std::min(flushed.begin, history_.longest_store)});
  while (next != pieces_.end() && next->first.begin < flushed.end) {
    const Range range = next->first;
    if (range.end > flushed.begin) {
      std::erase_if(next->second, [&](size_t store) {
        // It may have come through another QP while the FLUSH was at work.
        if (history_.stores[store].operation > flush) return false;
        persisted.push_back({store, range.Within(flushed)});
        for (const Range rest : range.Without(flushed)) rests.push_back({store, rest});
        return true;
      });
    }
    next = next->second.empty() ? pieces_.erase(next) : std::next(next);
  }
  for (const Piece& rest : rests) pieces_[rest.range].push_back(rest.store);
  for (const Piece& piece : persisted) Secure(piece);
  std::ranges::sort(persisted);
  return persisted;
}

void Replay::Secure(const Piece& piece) {
  const size_t operation = history_.stores[piece.store].operation;
  if ((at_risk_[operation] -= piece.range.Size()) != 0) return;
  at_risk_.erase(operation);
  tearable_ -= history_.operations[operation].CanTear() ? 1 : 0;
}

std::vector<Piece> Replay::PiecesAtRisk() const {
  std::vector<Piece> pieces;
  for (const auto& [range, stores] : pieces_) {
    for (const size_t store : stores) pieces.push_back({store, range});
  }
  std::ranges::sort(pieces);
  return pieces;
}

}  // namespace urxe::crashtest
