#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kabi/rxe.h"

namespace urxe::transport {

// A ring in the layout of the rxe ABI, with one producer and one consumer. The stock provider is
// one of the two, so the indices are untrusted and the shape is kept here.
class Ring {
 public:
  struct Shape {
    // The smallest shape that holds as many entries of this size.
    static Shape For(uint32_t entries, size_t entry_size);

    uint32_t Capacity() const { return index_mask; }
    size_t EntrySize() const { return size_t{1} << log2_entry_size; }
    size_t Bytes() const { return sizeof(rxe_queue_buf) + (index_mask + size_t{1}) * EntrySize(); }

    uint32_t index_mask;
    uint32_t log2_entry_size;
  };

  // The memory is zeroed, and of shape.Bytes().
  Ring(Shape shape, std::span<std::byte> memory);

  // The same ring, still unused, which is full at `entries`. The consumer's index then lags by the
  // spare slots, so that the stock provider finds it full there too. Only we can be its consumer.
  Ring Holding(uint32_t entries) const;

  uint32_t Capacity() const { return shape_.Capacity() - spare_; }
  uint32_t Size() const { return (Load(buffer_->producer_index) - Oldest()) & shape_.index_mask; }
  uint32_t Room() const { return Capacity() - Size(); }

  // Takes its entries along into another ring, which is empty and has room for them.
  void MoveTo(Ring other);

  // The consumer's side.
  template <typename Entry>
  const Entry& Peek(uint32_t from_oldest = 0) const {
    return *static_cast<const Entry*>(Slot(Oldest() + from_oldest));
  }
  // Only in a ring that the program does not share.
  template <typename Entry>
  Entry& At(uint32_t from_oldest) {
    return *static_cast<Entry*>(Slot(Oldest() + from_oldest));
  }
  void Pop() { Store(buffer_->consumer_index, Load(buffer_->consumer_index) + 1); }
  void Clear() { Store(buffer_->consumer_index, Load(buffer_->producer_index) - spare_); }

  // The producer's side: fill the vacant entry, then push it.
  template <typename Entry>
  Entry& Vacant() {
    return *static_cast<Entry*>(Slot(Load(buffer_->producer_index)));
  }
  void Push() { Store(buffer_->producer_index, Load(buffer_->producer_index) + 1); }
  // Takes back all but the oldest `entries`.
  void Truncate(uint32_t entries) { Store(buffer_->producer_index, Oldest() + entries); }

 private:
  uint32_t Oldest() const { return Load(buffer_->consumer_index) + spare_; }
  static uint32_t Load(const uint32_t& index) { return __atomic_load_n(&index, __ATOMIC_ACQUIRE); }
  void Store(uint32_t& index, uint32_t value) const {
    __atomic_store_n(&index, value & shape_.index_mask, __ATOMIC_RELEASE);
  }
  void* Slot(uint32_t index) const {
    return buffer_->data + (index & shape_.index_mask) * shape_.EntrySize();
  }

  Shape shape_;
  rxe_queue_buf* buffer_;
  uint32_t spare_ = 0;
};

}  // namespace urxe::transport
