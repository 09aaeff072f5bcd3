#include "tools/commands/matrix/output_log.h"

#include <algorithm>

namespace urxe::matrix {
namespace {

std::string_view Last(std::string_view bytes, size_t count) {
  return bytes.substr(bytes.size() - std::min(count, bytes.size()));
}

}  // namespace

void OutputLog::Append(std::string_view bytes) {
  if (total_ < kKeptAtEachEnd) Write(bytes.substr(0, kKeptAtEachEnd - total_));
  total_ += bytes.size();
  if (recent_.size() > 2 * kKeptAtEachEnd) recent_.erase(0, recent_.size() - kKeptAtEachEnd);
  recent_ += bytes;
}

Result<> OutputLog::Finish() {
  const uint64_t unwritten = total_ - std::min<uint64_t>(total_, kKeptAtEachEnd);
  if (unwritten > kKeptAtEachEnd)
    Write(fmt::format("\n[urxe: {} bytes left out]\n", unwritten - kKeptAtEachEnd));
  Write(Last(recent_, std::min<uint64_t>(unwritten, kKeptAtEachEnd)));
  return written_;
}

std::string OutputLog::Tail() const { return std::string(Last(recent_, kTailSize)); }

void OutputLog::Write(std::string_view bytes) {
  if (written_) written_ = file_.Write(bytes);
}

}  // namespace urxe::matrix
