#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tools/lib/watch/report.h"

namespace urxe::matrix {

// Keeps a run's output in a file: all of it, or the beginning and the end of a flood.
class OutputLog {
 public:
  explicit OutputLog(watch::ReportFile file) : file_(std::move(file)) {}

  void Append(std::string_view bytes);
  // Completes the file, and tells of any write that has failed.
  Result<> Finish();
  // The last of the output, for the reports.
  std::string Tail() const;

 private:
  static constexpr size_t kKeptAtEachEnd = 8 << 20;
  static constexpr size_t kTailSize = 16 << 10;

  void Write(std::string_view bytes);

  watch::ReportFile file_;
  Result<> written_;
  uint64_t total_ = 0;
  std::string recent_;  // At least the last kKeptAtEachEnd bytes.
};

}  // namespace urxe::matrix
