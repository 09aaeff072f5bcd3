#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"

namespace urxe::broker {

// Makes a memfd for members, and maps it in `kept`. It is sealed so that no member can shrink it,
// and then with `seals`.
inline Result<Fd> ShareMemory(const char* name, size_t size, Mapping& kept, int seals = 0) {
  Fd memory(memfd_create(name, MFD_ALLOW_SEALING));
  if (!memory) return Cannot("allocate shared memory");
  if (auto sized = Resize(*memory, static_cast<off_t>(size)); !sized) return Pass(sized);
  auto mapping = Mapping::Shared(*memory, 0, size);
  if (!mapping) return Pass(mapping);
  if (fcntl(*memory, F_ADD_SEALS, F_SEAL_SHRINK | seals) != 0) return Cannot("seal shared memory");
  kept = std::move(*mapping);
  return memory;
}

// A Content that the broker shares with members. It is made for the first that asks.
template <typename Content>
class FabricMemory {
 public:
  Result<Fd> Open(const char* name, int seals = 0) {
    if (!file_) {
      auto file = ShareMemory(name, sizeof(Content), pages_, seals);
      if (!file) return file;
      file_ = std::move(*file);
    }
    Fd copy(dup(*file_));
    if (!copy) return Cannot("pass on a descriptor");
    return copy;
  }
  // Null until it has been opened.
  Content* Get() const { return file_ ? &pages_.As<Content>() : nullptr; }

 private:
  Fd file_;
  Mapping pages_;
};

}  // namespace urxe::broker
