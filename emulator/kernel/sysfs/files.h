// Writes files that look like those of sysfs.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "emulator/os/result.h"

namespace urxe::kernel {

// A file's one line. Without one, it opens, and reading it gives EINVAL.
using Line = std::optional<std::string>;
// By their paths within one folder.
using Files = std::map<std::string, Line>;

// These make the folders that are missing.
Result<> WriteFile(const std::string& path, std::string_view text, mode_t mode = 0444);
Result<> WriteLine(const std::string& path, const Line& line);
// `folder` ends with a slash.
Result<> WriteFiles(const std::string& folder, const Files& files);
Result<> WriteLink(const std::string& path, const std::string& target);
// A relative link, as those of sysfs are.
Result<> LinkTo(const std::string& path, const std::string& target);

}  // namespace urxe::kernel
