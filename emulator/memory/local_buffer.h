#ifndef URXE_EMULATOR_MEMORY_LOCAL_BUFFER_H_
#define URXE_EMULATOR_MEMORY_LOCAL_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "emulator/memory/key_table.h"
#include "kabi/rxe.h"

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

 private:
  template <typename Byte, typename Copy>
  Granted Transfer(uint64_t offset, std::span<Byte> bytes, uint32_t access, Copy copy) const;

  const KeyTable& keys_;
  Accessor accessor_;
  std::span<const rxe_sge> sges_;
};

}  // namespace urxe::memory

#endif  // URXE_EMULATOR_MEMORY_LOCAL_BUFFER_H_
