#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "emulator/memory/key_table.h"
#include "emulator/transport/host.h"

namespace urxe::transport {

// Reorders accesses as relaxed and unordered MRs allow, while the ordering fault is on. It holds
// some of a QP's accesses back for a moment, so that later ones pass them. An access lands when it
// is applied to memory. Responses and completions wait until the accesses before them have landed.
class Reorderer final : private memory::KeyTable::DeferredAccesses {
 public:
  using Data = std::vector<std::byte>;

  Reorderer(FaultSource& faults, memory::KeyTable& keys) : faults_(faults), keys_(keys) {}
  Reorderer(const Reorderer&) = delete;
  ~Reorderer() { Forget(); }

  bool Holding() const { return cost_ != 0; }

  // As DmaRange::Store, through a key that resolves.
  [[nodiscard]] bool Store(memory::Key key, const memory::DmaRange& to, wire::Bytes bytes,
                           bool ends_message) {
    if (Holding() || keys_.IsRelaxed(key)) return StoreReordered(key, to, bytes, ends_message);
    return to.Store(bytes);
  }

  // Whether a load through the key may pass all that is held, and be passed.
  bool MayReorderLoad(memory::Key key) const {
    return keys_.IsUnordered(key) && !holds_ordered_store_ && faults_.OrderingSeed();
  }
  // Requires MayReorderLoad. The bytes are final when what is held has landed. Null if the memory
  // is gone.
  std::shared_ptr<const Data> Load(memory::DmaRange from);

  // Runs `callback` once all that is held has landed, in the order of these calls.
  template <typename Callback>
  void Afterwards(Callback&& callback) {
    if (!Holding()) return callback();
    callbacks_.emplace_back(std::forward<Callback>(callback));
    cost_ += kOverhead;
  }

  // When the held accesses are to land. The first call starts the timer.
  Time Deadline(Time now) { return Holding() ? StartTimer(now) : kNever; }
  void OnTimer(Time now) {
    if (now >= deadline_) Land();
  }
  void Land();
  // Does not run the callbacks yet.
  void CompleteAccesses() override;
  // Drops all that is held.
  void Forget();

 private:
  // What each access and each callback counts for, besides its bytes.
  static constexpr size_t kOverhead = 64;

  struct Access {
    memory::DmaRange range;
    std::shared_ptr<Data> bytes;
    bool loads;
  };

  bool StoreReordered(memory::Key key, const memory::DmaRange& to, wire::Bytes bytes,
                      bool ends_message);
  // The part of a store to hold, as an offset and a size.
  std::pair<size_t, size_t> ChooseLatePart(uintptr_t to, size_t size, bool ends_message);
  void Hold(Access access);
  Time StartTimer(Time now);
  bool IsEarlyHold() const;
  uint64_t Below(uint64_t bound);

  FaultSource& faults_;
  memory::KeyTable& keys_;
  size_t cost_ = 0;
  Time deadline_ = kNever;
  std::vector<Access> held_;
  std::vector<std::function<void()>> callbacks_;
  bool holds_ordered_store_ = false;  // One that no load may pass.
  uint64_t holds_ = 0;                // How many batches have landed.
  std::optional<std::minstd_rand> random_;
};

}  // namespace urxe::transport
