#include "emulator/transport/ring.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace urxe::transport {

Ring::Shape Ring::Shape::For(uint32_t entries, size_t entry_size) {
  // One slot stays empty, to tell a full ring from an empty one.
  return {.index_mask = std::bit_ceil(entries + 1) - 1,
          .log2_entry_size = static_cast<uint32_t>(std::countr_zero(std::bit_ceil(entry_size)))};
}

Ring::Ring(Shape shape, std::span<std::byte> memory)
    : shape_(shape), buffer_(reinterpret_cast<rxe_queue_buf*>(memory.data())) {
  buffer_->log2_elem_size = shape.log2_entry_size;
  buffer_->index_mask = shape.index_mask;
}

Ring Ring::Holding(uint32_t entries) const {
  Ring limited = *this;
  limited.spare_ = shape_.Capacity() - entries;
  Store(buffer_->consumer_index, -limited.spare_);
  return limited;
}

void Ring::MoveTo(Ring other) {
  for (uint32_t left = std::min(Size(), other.Room()); left > 0; --left) {
    std::memcpy(&other.Vacant<std::byte>(), &Peek<std::byte>(), shape_.EntrySize());
    other.Push();
    Pop();
  }
  *this = other;
}

}  // namespace urxe::transport
