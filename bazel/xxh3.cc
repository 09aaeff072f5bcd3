// This is compiled once for each set of instructions.
#include "bazel/xxh3.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace urxe {

uint64_t Xxh3Avx2(const void* bytes, size_t size);
uint64_t Xxh3Avx512(const void* bytes, size_t size);

#ifdef URXE_XXH3
uint64_t URXE_XXH3(const void* bytes, size_t size) { return XXH3_64bits(bytes, size); }
#else
uint64_t Xxh3(const void* bytes, size_t size) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return Xxh3Avx512(bytes, size);
  if (__builtin_cpu_supports("avx2")) return Xxh3Avx2(bytes, size);
#endif
  return XXH3_64bits(bytes, size);
}
#endif

}  // namespace urxe
