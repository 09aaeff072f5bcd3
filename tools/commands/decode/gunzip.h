// A gzipped stream as a plain one.
#pragma once

#include <sys/types.h>
#include <zlib.h>

#include <array>
#include <cstdio>

namespace urxe::decode {

class Gunzip {
 public:
  static constexpr int kFirstByte = 0x1f;

  explicit Gunzip(FILE* packed);
  Gunzip(const Gunzip&) = delete;
  ~Gunzip();

  // The caller closes it, before this goes. It ends early where the packed one is cut or damaged.
  FILE* Open();

  bool IsCutOff() const { return cut_off_; }
  bool IsDamaged() const { return status_ != Z_OK && status_ != Z_STREAM_END; }

 private:
  ssize_t Read(char* buffer, size_t size);

  FILE* packed_;
  std::array<Bytef, 16384> input_;
  z_stream stream_{};
  int status_;
  bool cut_off_ = false;
};

}  // namespace urxe::decode
