#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "emulator/memory/key_table.h"
#include "kabi/rxe.h"
#include "kabi/verbs.h"

namespace urxe::memory {

uint64_t TotalLength(std::span<const rxe_sge> sges);

// A scatter/gather list as one run of bytes. Keys are checked on every access, since a region
// can be deregistered in the middle of a message.
class LocalBuffer {
 public:
  LocalBuffer(const KeyTable& keys, const Accessor& accessor, std::span<const rxe_sge> sges)
      : keys_(keys), accessor_(accessor), sges_(sges) {}

  Granted CheckReadable() const;
  Granted Gather(uint64_t offset, std::span<std::byte> to) const;
  Granted Scatter(uint64_t offset, std::span<const std::byte> from) const;
  // `store` stands in for DmaRange::Store, and is given the key first.
  template <typename Copy>
  Granted Scatter(uint64_t offset, std::span<const std::byte> from, Copy store) const {
    return Transfer(offset, from, kabi::kAccessLocalWrite, store);
  }

 private:
  template <typename Byte, typename Copy>
  Granted Transfer(uint64_t offset, std::span<Byte> bytes, uint32_t access, Copy copy) const;

  const KeyTable& keys_;
  Accessor accessor_;
  std::span<const rxe_sge> sges_;
};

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
    if (!copy(Key{sge.lkey}, *range, bytes.first(size))) {
      return tl::unexpected(MemoryIsGone(Key{sge.lkey}));
    }
    bytes = bytes.subspan(size);
    offset = 0;
  }
  if (!bytes.empty()) return tl::unexpected(std::string("the list changed while it was in use"));
  return {};
}

}  // namespace urxe::memory
