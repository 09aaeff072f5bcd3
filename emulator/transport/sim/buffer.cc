#include "emulator/transport/sim/buffer.h"

#include <algorithm>
#include <cstring>

namespace urxe::transport::sim {
namespace {

constexpr size_t kCanarySize = 64;
constexpr std::byte kCanary{0xca};

}  // namespace

Buffer::Buffer(memory::KeyTable& keys, size_t size, uint32_t access, memory::Domain domain)
    : storage_(size + 2 * kCanarySize, kCanary),
      key_(keys.Add({domain, {Address(), size}, kIova, access})) {
  std::ranges::fill(Bytes(), std::byte{0});
}

uintptr_t Buffer::Address(uint64_t offset) const {
  return reinterpret_cast<uintptr_t>(storage_.data()) + kCanarySize + offset;
}

wire::MutableBytes Buffer::Bytes() {
  return std::span(storage_).subspan(kCanarySize, storage_.size() - 2 * kCanarySize);
}

Data Buffer::Gather(std::span<const rxe_sge> sges) const {
  Data data;
  for (const rxe_sge& sge : sges) {
    const std::byte* start = &storage_[kCanarySize + sge.addr - kIova];
    data.insert(data.end(), start, start + sge.length);
  }
  return data;
}

uint64_t Buffer::Word(uint64_t offset) const {
  uint64_t word = 0;
  std::memcpy(&word, &storage_[kCanarySize + offset], sizeof(word));
  return word;
}

bool Buffer::CanariesLive() const {
  const auto lives = [](wire::Bytes canary) {
    return std::ranges::count(canary, kCanary) == kCanarySize;
  };
  return lives(std::span(storage_).first(kCanarySize)) &&
         lives(std::span(storage_).last(kCanarySize));
}

}  // namespace urxe::transport::sim
