#include "tools/commands/profile/report.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tools/lib/profile/load.h"

namespace urxe::profile {
namespace {

constexpr size_t kCommentColumn = 37;

bool IsGuess(const Described& described, const Key& key) {
  return std::ranges::find(described.guesses, key.name) != described.guesses.end();
}

std::string OneToALine(std::string_view name, const Words& items) {
  if (items.empty()) return {};
  std::string text = fmt::format("{} = [\n", name);
  for (const std::string& item : items) text += fmt::format("  {},\n", Quoted(item));
  return text + "]\n";
}

std::string Guesses(const Described& described) {
  constexpr size_t kWidth = 80;
  std::string text;
  size_t column = kWidth;
  for (const Key& key : Keys()) {
    if (!IsGuess(described, key) || !key.matters(described.profile)) continue;
    const std::string item = fmt::format(" {},", Quoted(key.name));
    if (column + item.size() > kWidth) {
      text += "\n ";
      column = 1;
    }
    text += item;
    column += item.size();
  }
  return text.empty() ? "" : fmt::format("guesses = [{}\n]\n", text);
}

std::string Entry(const Described& described, const Key& key) {
  const std::string setting = fmt::format("{} = {}", key.name, key.Text(described.profile));
  const std::string comment =
      fmt::format("# {}{}", key.meaning, IsGuess(described, key) ? " (a guess)" : "");
  if (setting.size() >= kCommentColumn && key.type == Type::kList)
    return fmt::format("{}\n{}\n", comment, setting);
  return fmt::format("{:{}} {}\n", setting, kCommentColumn, comment);
}

// Without TOML's punctuation.
std::string Plain(const Key& key, const Profile& profile) {
  if (!key.matters(profile)) return "-";
  std::string text = key.Text(profile);
  std::erase_if(text,
                [](char c) { return std::string_view("\"[] ").find(c) != std::string::npos; });
  return text.empty() ? "none" : text;
}

}  // namespace

Result<std::string> List() {
  const std::vector<std::string_view> names = BuiltInNames();
  const size_t width = std::ranges::max(names, {}, &std::string_view::size).size();
  std::string text;
  for (const std::string_view name : names) {
    auto described = Load(std::string(name));
    if (!described) return Pass(described);
    text += fmt::format("{:{}}  {}\n", name, width, described->description);
  }
  return text;
}

Result<std::string> Show(const std::string& name_or_path) {
  auto described = Load(name_or_path);
  if (!described) return Pass(described);
  std::string text = fmt::format("version = {}\n", kFormatVersion);
  if (!described->description.empty())
    text += fmt::format("description = {}\n", Quoted(described->description));
  text += "inherit_capabilities = false\n" + OneToALine("sources", described->sources) +
          OneToALine("not_modelled", described->not_modelled) + Guesses(*described);
  std::string_view section;
  for (const Key& key : Keys()) {
    if (!key.matters(described->profile)) continue;
    if (std::exchange(section, key.section) != key.section)
      text += fmt::format("\n[{}]\n", section);
    text += Entry(*described, key);
  }
  return text;
}

Result<std::string> Diff(const std::string& first, const std::string& second) {
  auto a = Load(first);
  if (!a) return Pass(a);
  auto b = Load(second);
  if (!b) return Pass(b);

  using Row = std::array<std::string, 3>;
  std::vector<Row> rows = {{"", first, second}};
  std::string_view section;
  for (const Key& key : Keys()) {
    Row row = {fmt::format("  {}", key.name), Plain(key, a->profile), Plain(key, b->profile)};
    if (row[1] == row[2]) continue;
    if (std::exchange(section, key.section) != key.section)
      rows.push_back({fmt::format("[{}]", section)});
    if (IsGuess(*a, key) && key.matters(a->profile)) row[1] += " (guess)";
    if (IsGuess(*b, key) && key.matters(b->profile)) row[2] += " (guess)";
    rows.push_back(std::move(row));
  }
  if (rows.size() == 1) return fmt::format("{} and {} are the same device\n", first, second);

  // A long list goes on a line of its own, and does not push the other values apart.
  constexpr size_t kWidestColumn = 24;
  std::array<size_t, 2> widths{};
  for (const Row& row : rows) {
    widths[0] = std::max(widths[0], row[0].size());
    if (row[1].size() <= kWidestColumn) widths[1] = std::max(widths[1], row[1].size());
  }
  std::string text;
  for (const auto& [name, left, right] : rows) {
    if (left.empty()) {
      text += name + "\n";
    } else if (left.size() > kWidestColumn) {
      text += fmt::format("{:{}}  {}\n{:{}}{}\n", name, widths[0], left, "",
                          widths[0] + widths[1] + 4, right);
    } else {
      text += fmt::format("{:{}}  {:{}}  {}\n", name, widths[0], left, widths[1], right);
    }
  }
  return text;
}

}  // namespace urxe::profile
