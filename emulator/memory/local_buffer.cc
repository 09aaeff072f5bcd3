#include "emulator/memory/local_buffer.h"

namespace urxe::memory {

uint64_t TotalLength(std::span<const rxe_sge> sges) {
  uint64_t total = 0;
  for (const rxe_sge& sge : sges) total += sge.length;
  return total;
}

Granted LocalBuffer::CheckReadable() const {
  for (const rxe_sge& sge : sges_) {
    if (sge.length == 0) continue;
    auto range = keys_.Resolve(Key{sge.lkey}, accessor_, 0, sge.addr, sge.length);
    if (!range) return Pass(range);
  }
  return {};
}

Granted LocalBuffer::Gather(uint64_t offset, std::span<std::byte> to) const {
  return Transfer(offset, to, 0, [](Key /*key*/, const DmaRange& from, std::span<std::byte> part) {
    return from.Load(part);
  });
}

Granted LocalBuffer::Scatter(uint64_t offset, std::span<const std::byte> from) const {
  return Scatter(offset, from,
                 [](Key /*key*/, const DmaRange& to, std::span<const std::byte> part) {
                   return to.Store(part);
                 });
}

}  // namespace urxe::memory
