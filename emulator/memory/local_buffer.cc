#include "emulator/memory/local_buffer.h"

#include <algorithm>

#include "kabi/verbs.h"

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

template <typename Byte, typename Copy>
Granted LocalBuffer::Transfer(uint64_t offset, std::span<Byte> bytes, uint32_t access,
                              Copy copy) const {
  // By value: the list may lie in a ring that the program can change meanwhile.
  for (const rxe_sge sge : sges_) {
    if (bytes.empty()) break;
    if (offset >= sge.length) {
      offset -= sge.length;
      continue;
    }
    // As on hardware, only the bytes that are moved must be inside the region.
    const size_t size = std::min<uint64_t>(sge.length - offset, bytes.size());
    auto range = keys_.Resolve(Key{sge.lkey}, accessor_, access, sge.addr + offset, size);
    if (!range) return Pass(range);
    if (!copy(range->start, bytes.first(size))) {
      return tl::unexpected(MemoryIsGone(Key{sge.lkey}));
    }
    bytes = bytes.subspan(size);
    offset = 0;
  }
  if (!bytes.empty()) return tl::unexpected(std::string("the list changed while it was in use"));
  return {};
}

Granted LocalBuffer::Gather(uint64_t offset, std::span<std::byte> to) const {
  return Transfer(offset, to, 0, Load);
}

Granted LocalBuffer::Scatter(uint64_t offset, std::span<const std::byte> from) const {
  return Transfer(offset, from, kabi::kAccessLocalWrite, Store);
}

}  // namespace urxe::memory
