#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "emulator/memory/key_table.h"
#include "emulator/transport/sim/link.h"
#include "kabi/rxe.h"

namespace urxe::transport::sim {

inline constexpr memory::Domain kDomain{1};
inline constexpr uint32_t kAllAccess = kabi::kAccessLocalWrite | kabi::kAccessRemoteWrite |
                                       kabi::kAccessRemoteRead | kabi::kAccessRemoteAtomic |
                                       kabi::kAccessFlushGlobal | kabi::kAccessFlushPersistent;

// An MR of zeros between two canaries. Its iova is not its address.
class Buffer {
 public:
  Buffer(memory::KeyTable& keys, size_t size, uint32_t access = kAllAccess,
         memory::Domain domain = kDomain);
  Buffer(const Buffer&) = delete;

  uint32_t Key() const { return static_cast<uint32_t>(key_); }
  uint64_t Iova(uint64_t offset = 0) const { return kIova + offset; }
  uintptr_t Address(uint64_t offset = 0) const;
  rxe_sge Sge(uint64_t offset, uint32_t length) const { return {Iova(offset), length, Key()}; }

  wire::MutableBytes Bytes();
  // The bytes that a list of this buffer's SGEs names.
  Data Gather(std::span<const rxe_sge> sges) const;
  uint64_t Word(uint64_t offset = 0) const;
  bool CanariesLive() const;

 private:
  static constexpr uint64_t kIova = 0x7000'0000'0000;

  Data storage_;
  memory::Key key_;
};

}  // namespace urxe::transport::sim
