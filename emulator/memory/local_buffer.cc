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
  return Transfer(offset, to.size(), 0, [&](Key /*key*/, const DmaRange& from, size_t done) {
    return from.Load(to.subspan(done, from.origin.size));
  });
}

std::optional<uint64_t> LocalBuffer::Digest(uint64_t offset, size_t size, Hash hash) const {
  uint64_t all = 0;
  const Granted read = Transfer(offset, size, 0, [&](Key /*key*/, const DmaRange& part, size_t) {
    const std::optional<uint64_t> digest = part.Digest(hash);
    all = 31 * all + digest.value_or(0);
    return digest.has_value();
  });
  return read ? std::optional(all) : std::nullopt;
}

Granted LocalBuffer::Scatter(uint64_t offset, std::span<const std::byte> from) const {
  return Scatter(offset, from,
                 [](Key /*key*/, const DmaRange& to, std::span<const std::byte> part) {
                   return to.Store(part);
                 });
}

}  // namespace urxe::memory
