#include "tools/lib/check/finding.h"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "tools/lib/watch/report.h"

namespace urxe::check {
namespace {

constexpr size_t kFramesShown = 8;

std::string NameOfFile(const std::string& path) { return std::filesystem::path(path).filename(); }

std::string Label(const SourcePlace& place) {
  return fmt::format("{} at", kRoleNames[static_cast<size_t>(place.role)]);
}

}  // namespace

std::string SourceFrame::Text() const {
  const std::string where = !file.empty()     ? fmt::format("{}:{}", NameOfFile(file), line)
                            : !module.empty() ? fmt::format("{}+{:#x}", NameOfFile(module), offset)
                                              : fmt::format("{:#x}", offset);
  return function.empty() ? where : fmt::format("{} ({})", function, where);
}

std::string Mistake::Headline() const {
  return watch::AsText(fmt::format("{}: {}{}", InfoOf(kind).name, message,
                                   count > 1 ? fmt::format(" [{} times]", count) : ""));
}

std::string SourcePlace::Text() const {
  std::vector<std::string> texts;
  for (const SourceFrame& frame : frames) texts.push_back(frame.Text());
  if (texts.size() > kFramesShown) {
    texts.resize(kFramesShown);
    texts.emplace_back("...");
  }
  return watch::AsText(fmt::to_string(fmt::join(texts, ", ")));
}

std::string Mistake::Text() const {
  size_t width = 0;
  for (const SourcePlace& place : places) width = std::max(width, Label(place).size());
  std::string text = fmt::format("urxe check: {}\n", Headline());
  for (const SourcePlace& place : places)
    text += fmt::format("  {:{}}  {}\n", Label(place), width, place.Text());
  return text + fmt::format("  {}\n", InfoOf(kind).advice);
}

std::string Mistake::Identity() const {
  // One call of librdmacm can make or destroy objects of several sorts.
  const bool by_sort = kind == Kind::kLeak || kind == Kind::kBusyDestroy;
  std::string text =
      fmt::format("{} {} {} ", InfoOf(kind).name, set_aside_by, by_sort ? message : "");
  if (places.empty()) return text;
  for (const SourceFrame& frame : places.front().frames) text += frame.file + frame.Text();
  return text;
}

}  // namespace urxe::check
