#pragma once

#include <cstddef>
#include <cstdint>

namespace urxe {

// With the widest instructions that the processor has.
uint64_t Xxh3(const void* bytes, size_t size);

}  // namespace urxe
