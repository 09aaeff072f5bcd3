#include "tools/commands/decode/gunzip.h"

namespace urxe::decode {
namespace {

constexpr int kGzipFormat = 16;

}  // namespace

Gunzip::Gunzip(FILE* packed)
    : packed_(packed), status_(inflateInit2(&stream_, kGzipFormat + MAX_WBITS)) {}

Gunzip::~Gunzip() { inflateEnd(&stream_); }

FILE* Gunzip::Open() {
  return fopencookie(this, "r", {.read = [](void* self, char* buffer, size_t size) {
                       return static_cast<Gunzip*>(self)->Read(buffer, size);
                     }});
}

ssize_t Gunzip::Read(char* buffer, size_t size) {
  stream_.next_out = reinterpret_cast<Bytef*>(buffer);
  stream_.avail_out = size;
  while (stream_.avail_out == size && !IsDamaged()) {
    if (stream_.avail_in == 0) {
      stream_.next_in = input_.data();
      stream_.avail_in = std::fread(input_.data(), 1, input_.size(), packed_);
    }
    if (status_ == Z_STREAM_END) {
      // Another member may follow.
      if (stream_.avail_in == 0) break;
      inflateReset(&stream_);
    }
    const int status = inflate(&stream_, Z_NO_FLUSH);
    cut_off_ = status == Z_BUF_ERROR;
    if (cut_off_) break;
    status_ = status;
  }
  return static_cast<ssize_t>(size - stream_.avail_out);
}

}  // namespace urxe::decode
