// What `urxe decode FILE` executes. It is a program of its own so that only it loads libpcap.
#include <sys/stat.h>

#include <cstdio>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "tools/commands/decode/capture.h"

namespace urxe::decode {
namespace {

constexpr int kFailed = 125;

int Fail(std::string_view cause) {
  fmt::print(stderr, "urxe: {}\n", cause);
  return kFailed;
}

int Main(const std::string& path) {
  const std::string name = path == "-" ? "the standard input" : fmt::format("{:?}", path);
  FILE* file = path == "-" ? stdin : std::fopen(path.c_str(), "r");
  if (file == nullptr) return Fail(Cannot("open " + name).value().cause);
  // A pipe may be a capture in progress.
  struct stat status {};
  const bool live = fstat(fileno(file), &status) == 0 && !S_ISREG(status.st_mode);

  Result<> written;
  const auto write = [&](std::string_view text, bool flush) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
        (flush && std::fflush(stdout) != 0))
      written = Cannot("write the output");
    return written.has_value();
  };
  const Result<Ending> ending =
      DecodeCapture(file, [&](std::string_view text) { return write(text, live); });
  if (!write("", /*flush=*/true)) return Fail(written.error().cause);
  if (!ending) return Fail(fmt::format("{} {}", name, ending.error().cause));
  if (*ending == Ending::kCutOff)
    fmt::print(stderr, "urxe: {} is cut off; every frame before the cut was decoded\n", name);
  return 0;
}

}  // namespace
}  // namespace urxe::decode

int main(int argc, char** argv) {
  return argc == 2 ? urxe::decode::Main(argv[1]) : urxe::decode::Fail("use `urxe decode FILE`");
}
