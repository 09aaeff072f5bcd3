#include "emulator/transport/reorderer.h"

#include <algorithm>
#include <chrono>

namespace urxe::transport {
namespace {

// An aligned word lands whole, as it does on any bus.
constexpr size_t kWord = 8;
constexpr size_t kMostHeld = 1 << 20;

// A long hold outlasts a time slice, so that a program that shares our processor gets to look.
constexpr Duration kLongHold = std::chrono::milliseconds(20);
constexpr Duration kShortHold = std::chrono::microseconds(100);
constexpr uint64_t kHoldsPerLongOne = 32;
// A QP's first holds are long and leave nothing to chance, for programs that send little.
constexpr uint64_t kEarlyHolds = 8;

}  // namespace

bool Reorderer::StoreReordered(memory::Key key, const memory::DmaRange& to, wire::Bytes bytes,
                               bool ends_message) {
  if (bytes.empty()) return true;
  const bool relaxed = keys_.IsRelaxed(key) && faults_.OrderingSeed();
  if (!relaxed || cost_ > kMostHeld) Land();
  if (!relaxed) return to.Store(bytes);
  // Now, while the request can still be refused.
  if (!to.CanStore()) return false;

  const auto [offset, size] = ChooseLatePart(to.origin.start, bytes.size(), ends_message);
  if (const wire::Bytes late = bytes.subspan(offset, size); !late.empty()) {
    Hold(
        {to.Part(offset, size), std::make_shared<Data>(late.begin(), late.end()), /*loads=*/false});
    holds_ordered_store_ |= !keys_.IsUnordered(key);
  }
  const wire::Bytes rest = bytes.subspan(offset + size);
  return to.Part(0, offset).Store(bytes.first(offset)) &&
         to.Part(offset + size, rest.size()).Store(rest);
}

std::pair<size_t, size_t> Reorderer::ChooseLatePart(uintptr_t to, size_t size, bool ends_message) {
  const size_t last_word = size - std::min(size, (to + size - 1) % kWord + 1);
  // Programs spin on a message's last word, so that word mostly lands first. A message of one word
  // is held if nothing else is, so that a later store can pass it.
  if (IsEarlyHold() || Below(4) != 0) {
    // A hold that begins early in a long message is over before its end, so only every other early
    // hold begins there.
    const bool may_begin = ends_message || (IsEarlyHold() && holds_ % 2 == 0);
    if (!may_begin && !Holding()) return {0, 0};
    return {0, last_word == 0 && held_.empty() ? size : last_word};
  }
  const size_t drawn = Below(size);
  const size_t cut = drawn - std::min(drawn, (to + drawn) % kWord);
  return Below(2) == 0 ? std::pair(size_t{0}, cut) : std::pair(cut, size - cut);
}

std::shared_ptr<const Reorderer::Data> Reorderer::Load(memory::DmaRange from) {
  if (cost_ > kMostHeld) Land();
  auto bytes = std::make_shared<Data>(from.origin.size);
  if (!from.Load(*bytes)) return nullptr;
  if (held_.empty() || (!IsEarlyHold() && Below(4) == 0)) Hold({from, bytes, /*loads=*/true});
  return bytes;
}

void Reorderer::Hold(Access access) {
  if (held_.empty()) keys_.AddDeferred(*this);
  cost_ += kOverhead + access.bytes->size();
  held_.push_back(std::move(access));
  std::swap(held_.back(), held_[Below(held_.size())]);
}

Time Reorderer::StartTimer(Time now) {
  if (deadline_ == kNever)
    deadline_ = now + (IsEarlyHold() || Below(kHoldsPerLongOne) == 0 ? kLongHold : kShortHold);
  return deadline_;
}

void Reorderer::CompleteAccesses() {
  if (held_.empty()) return;
  keys_.RemoveDeferred(*this);
  // It is too late to refuse one whose memory has gone meanwhile.
  for (const Access& access : std::exchange(held_, {})) {
    std::ignore =
        access.loads ? access.range.Load(*access.bytes) : access.range.Store(*access.bytes);
  }
  holds_ordered_store_ = false;
}

void Reorderer::Land() {
  if (!Holding()) return;
  CompleteAccesses();
  ++holds_;
  const std::vector callbacks = std::move(callbacks_);
  Forget();
  for (const std::function<void()>& callback : callbacks) callback();
}

void Reorderer::Forget() {
  if (!held_.empty()) keys_.RemoveDeferred(*this);
  held_.clear();
  callbacks_.clear();
  holds_ordered_store_ = false;
  cost_ = 0;
  deadline_ = kNever;
}

bool Reorderer::IsEarlyHold() const { return holds_ < kEarlyHolds; }

uint64_t Reorderer::Below(uint64_t bound) {
  if (!random_) random_.emplace(std::mt19937_64(faults_.OrderingSeed().value_or(0))());
  return (*random_)() % bound;
}

}  // namespace urxe::transport
