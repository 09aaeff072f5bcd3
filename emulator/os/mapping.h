#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>
#include <utility>

#include "emulator/os/result.h"

namespace urxe {

// Owns readable and writable pages. They cost memory only once touched.
class Mapping {
 public:
  static Result<Mapping> Private(size_t size);
  static Result<Mapping> Shared(int fd, off_t offset, size_t size);
  // A shared mapping that is read-only.
  static Result<Mapping> View(int fd, size_t size, off_t offset = 0);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> Bytes() const { return bytes_; }
  template <typename T>
  T& As() const {
    return *reinterpret_cast<T*>(bytes_.data());
  }

 private:
  static Result<Mapping> Map(int access, int flags, int fd, off_t offset, size_t size);

  std::span<std::byte> bytes_;
};

// Gives a file in memory its size. Unlike ftruncate, it never raises SIGXFSZ.
Result<> Resize(int fd, off_t size);
// Takes the room for a part of a file now. Later, a full disk would give whoever maps it SIGBUS.
Result<> Reserve(int fd, size_t offset, size_t size);

}  // namespace urxe
