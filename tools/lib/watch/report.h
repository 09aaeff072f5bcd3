// What the reports of `urxe matrix` and `urxe audit` share.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"

namespace urxe::watch {

// UTF-8 that is safe in XML, in JSON and on a terminal. Control characters and stray bytes become
// "\x1b" and the like, except those in `kept`.
std::string AsText(std::string_view bytes, std::string_view kept = "");
std::vector<std::string> AsTexts(const std::vector<std::string>& words);

// Also if it does not exist yet.
bool IsSameFile(const std::filesystem::path& one, const std::filesystem::path& other);

class ReportFile {
 public:
  // Empty, and with the directories above it. Without a path, what is written goes nowhere.
  static Result<ReportFile> Create(const std::optional<std::filesystem::path>& path);

  Result<> Write(std::string_view text) const;

 private:
  std::string path_;
  Fd file_;
};

}  // namespace urxe::watch
