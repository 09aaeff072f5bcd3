#include "tools/lib/watch/report.h"

#include <fcntl.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace urxe::watch {
namespace {

// The length of the printable character that the bytes begin with, or 0.
size_t PrintableLength(std::string_view bytes) {
  const auto first = static_cast<uint8_t>(bytes.front());
  const size_t length = std::countl_one(first);
  if (length == 0) return first >= ' ' && first != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > bytes.size()) return 0;
  char32_t code = first & (0x7f >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // By length. Below these are overlong forms, and the C1 controls.
  constexpr std::array<char32_t, 5> kLeast{0, 0, 0xa0, 0x800, 0x10000};
  const bool in_xml =
      code < 0xd800 || (code >= 0xe000 && code < 0xfffe) || (code >= 0x10000 && code < 0x110000);
  return code >= kLeast[length] && in_xml ? length : 0;
}

tl::unexpected<Refusal> CannotWrite(const std::string& path) {
  const int error = errno;
  return Refuse(error, "cannot write {:?}: {}; choose another place", path, std::strerror(error));
}

}  // namespace

std::string AsText(std::string_view bytes, std::string_view kept) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = kept.find(bytes.front()) != kept.npos ? 1 : PrintableLength(bytes);
    if (length == 0) text += fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes.front()));
    text += bytes.substr(0, length);
    bytes.remove_prefix(length == 0 ? 1 : length);
  }
  return text;
}

std::vector<std::string> AsTexts(const std::vector<std::string>& words) {
  std::vector<std::string> texts;
  texts.reserve(words.size());
  for (const std::string& word : words) texts.push_back(AsText(word, "\n\t"));
  return texts;
}

bool IsSameFile(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code unknown;
  const auto resolved = [&](const std::filesystem::path& path) {
    return weakly_canonical(absolute(path, unknown), unknown);
  };
  return equivalent(one, other, unknown) || (resolved(one) == resolved(other) && !unknown);
}

Result<ReportFile> ReportFile::Create(const std::optional<std::filesystem::path>& path) {
  ReportFile report;
  if (!path) return report;
  report.path_ = *path;
  std::error_code error;
  std::filesystem::create_directories(path->parent_path(), error);
  report.file_ = Fd(open(path->c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (report.file_) return report;
  if (errno == ENOENT && error) errno = error.value();
  return CannotWrite(*path);
}

Result<> ReportFile::Write(std::string_view text) const {
  while (file_ && !text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(*file_, text.data(), text.size()));
    if (written < 0) return CannotWrite(path_);
    text.remove_prefix(written);
  }
  return {};
}

}  // namespace urxe::watch
