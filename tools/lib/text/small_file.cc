#include "tools/lib/text/small_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "emulator/os/fd.h"

namespace urxe::text {

Result<std::string> ReadSmallFile(const std::string& path, const std::string& action) {
  constexpr size_t kLargestFile = 1 << 20;
  // Opening a FIFO that nobody writes would block.
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file || fcntl(*file, F_SETFL, 0) != 0) return Cannot(action);
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() <= kLargestFile) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(*file, block.data(), block.size()));
    if (got < 0) return Cannot(action);
    if (got == 0) return text;
    text.append(block.data(), got);
  }
  return Refuse(EFBIG, "cannot {}: it is larger than 1 MiB", action);
}

}  // namespace urxe::text
