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
  LocalBuffer(const KeyTable& keys, Domain domain, PagingUse paging, std::span<const rxe_sge> sges)
      : keys_(keys), accessor_{.domain = domain, .paging = paging}, sges_(sges) {}

  Granted CheckReadable() const;
  Granted Gather(uint64_t offset, std::span<std::byte> to) const;
  Granted Scatter(uint64_t offset, std::span<const std::byte> from) const;
  std::optional<uint64_t> Digest(uint64_t offset, size_t size, Hash hash) const;
  // `store` stands in for DmaRange::Store, and is given the key first.
  template <typename Copy>
  Granted Scatter(uint64_t offset, std::span<const std::byte> from, Copy store) const {
    return Transfer(offset, from.size(), kabi::kAccessLocalWrite,
                    [&](Key key, const DmaRange& to, size_t done) {
                      return store(key, to, from.subspan(done, to.origin.size));
                    });
  }

 private:
  // `visit` is given each part's key and bytes, and how many came before it.
  template <typename Visit>
  Granted Transfer(uint64_t offset, size_t size, uint32_t access, Visit visit) const;

  const KeyTable& keys_;
  Accessor accessor_;
  std::span<const rxe_sge> sges_;
};

template <typename Visit>
Granted LocalBuffer::Transfer(uint64_t offset, size_t size, uint32_t access, Visit visit) const {
  size_t done = 0;
  // By value: the list may lie in a ring that the program can change meanwhile.
  for (const rxe_sge sge : sges_) {
    if (done == size) break;
    if (offset >= sge.length) {
      offset -= sge.length;
      continue;
    }
    // As on hardware, only the bytes that are moved must be inside the region.
    const size_t part = std::min<uint64_t>(sge.length - offset, size - done);
    auto range = keys_.Resolve(Key{sge.lkey}, accessor_, access, sge.addr + offset, part);
    if (!range) return Pass(range);
    if (!visit(Key{sge.lkey}, *range, done)) return tl::unexpected(MemoryIsGone(Key{sge.lkey}));
    done += part;
    offset = 0;
  }
  if (done != size) return tl::unexpected(std::string("the list changed while it was in use"));
  return {};
}

}  // namespace urxe::memory
