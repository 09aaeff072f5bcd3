#pragma once

#include <string>

#include "emulator/os/result.h"

namespace urxe::text {

// Up to 1 MiB of a file or a pipe. A refusal says "cannot ACTION".
Result<std::string> ReadSmallFile(const std::string& path, const std::string& action);

}  // namespace urxe::text
