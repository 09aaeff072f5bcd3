#ifndef URXE_EMULATOR_BROKER_SHARED_MEMORY_H_
#define URXE_EMULATOR_BROKER_SHARED_MEMORY_H_

#include <fcntl.h>
#include <sys/mman.h>

#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"

namespace urxe::broker {

// Memory for members, which `kept` maps. None of them can pull it from under the others.
inline Result<Fd> ShareMemory(const char* name, size_t size, Mapping& kept) {
  Fd memory(memfd_create(name, MFD_ALLOW_SEALING));
  if (!memory) return Cannot("allocate shared memory");
  if (auto sized = Resize(*memory, static_cast<off_t>(size)); !sized) return Pass(sized);
  if (fcntl(*memory, F_ADD_SEALS, F_SEAL_SHRINK) != 0) return Cannot("seal shared memory");
  auto mapping = Mapping::Shared(*memory, 0, size);
  if (!mapping) return Pass(mapping);
  kept = std::move(*mapping);
  return memory;
}

// The one Content that all members share. It is made for the first that asks.
template <typename Content>
class FabricMemory {
 public:
  Result<Fd> Open(const char* name) {
    if (!file_) {
      auto file = ShareMemory(name, sizeof(Content), pages_);
      if (!file) return file;
      file_ = std::move(*file);
    }
    return Fd(dup(*file_));
  }
  // Null until it has been opened.
  Content* Get() const { return file_ ? &pages_.As<Content>() : nullptr; }

 private:
  Fd file_;
  Mapping pages_;
};

}  // namespace urxe::broker

#endif  // URXE_EMULATOR_BROKER_SHARED_MEMORY_H_
