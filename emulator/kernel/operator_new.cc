// Only the shared library links this, and does not export it. The C++ runtime's other forms of new
// and delete call these.
#include <new>

#include "emulator/os/private_heap.h"

namespace heap = urxe::private_heap;

void* operator new(size_t size) { return heap::Allocate(size, __STDCPP_DEFAULT_NEW_ALIGNMENT__); }
void* operator new(size_t size, std::align_val_t alignment) {
  return heap::Allocate(size, static_cast<size_t>(alignment));
}

void operator delete(void* block) noexcept { heap::Free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { heap::Free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { heap::Free(block); }
