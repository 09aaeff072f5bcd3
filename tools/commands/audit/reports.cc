#include "tools/commands/audit/reports.h"

#include <sys/wait.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include <fmt/format.h>

#include "tools/lib/watch/report.h"
#include "tools/lib/watch/signals.h"

namespace urxe::audit {
namespace {

using nlohmann::ordered_json;
using profile::Words;

constexpr int kJsonVersion = 1;
constexpr size_t kColumns = 80;

// Indented and wrapped, with commas between the items.
std::string Section(std::string_view title, const auto& items) {
  std::string text = fmt::format("{}:\n ", title);
  if (items.empty()) return text + " none\n";
  for (const auto& item : items) {
    if (text.size() - text.rfind('\n') + item.size() + 1 > kColumns) text += "\n ";
    text += fmt::format(" {},", item);
  }
  text.back() = '\n';
  return text;
}

Words CapabilityTexts(const Needs& needs) {
  Words texts(needs.capabilities.begin(), needs.capabilities.end());
  for (const auto& [key, operations] : needs.paging)
    texts.push_back(fmt::format("{} ({})", key, fmt::join(operations, ", ")));
  return texts;
}

std::string Lacks(const Needs& unmet) {
  Words parts;
  if (const Words missing = CapabilityTexts(unmet); !missing.empty())
    parts.push_back(fmt::format("lacks {}", fmt::join(missing, ", ")));
  for (const auto& [key, limit] : unmet.limits)
    parts.push_back(fmt::format("{} is {}", key, limit));
  for (const std::string_view quirk : unmet.quirks) {
    parts.push_back(
        fmt::format("quirk {}{}", quirk,
                    quirk == kPersistentMemoryQuirk ? ", if the memory is anonymous" : ""));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

std::string ProfileSections(const std::vector<Shortfall>& profiles) {
  size_t width = 0;
  for (const Shortfall& one : profiles) width = std::max(width, one.profile.size());
  std::vector<std::string_view> enough;
  std::string rows;
  for (const auto& [name, unmet] : profiles) {
    if (unmet.Empty()) {
      enough.push_back(name);
    } else {
      rows += fmt::format("  {:{}}  {}\n", name, width, Lacks(unmet));
    }
  }
  return Section("Profiles that have all this", enough) + "Profiles that fall short:\n" +
         (rows.empty() ? "  none\n" : rows);
}

ordered_json ToJson(const Needs& needs) {
  ordered_json json{{"capabilities", needs.capabilities},
                    {"odp", ordered_json::object()},
                    {"limits", ordered_json::object()}};
  for (const auto& [key, operations] : needs.paging) json["odp"][std::string(key)] = operations;
  for (const auto& [key, value] : needs.limits) json["limits"][std::string(key)] = value;
  return json;
}

// From "XRC domain" to "xrc_domain".
std::string AsKey(std::string_view name) {
  std::string key;
  for (const char c : name) key += c == ' ' ? '_' : static_cast<char>(std::tolower(c));
  return key;
}

}  // namespace

std::string Text(const Audit& audit) {
  const std::string program = watch::AsText(audit.command.front());
  if (!audit.findings.opened_device)
    return fmt::format("urxe audit: {} never opened the device, so there is nothing to report\n",
                       program);
  const Needs& used = audit.assessment.used;
  Words peaks;
  for (const auto& [key, peak] : used.limits) peaks.push_back(fmt::format("{} {}", key, peak));
  Words left;
  for (size_t kind = 0; kind < kObjectNames.size(); ++kind) {
    if (const int64_t count = audit.findings.left_behind[kind]; count > 0)
      left.push_back(fmt::format("{} {}{}", count, kObjectNames[kind], count == 1 ? "" : "s"));
  }
  std::string text = fmt::format("urxe audit: {}\n", program) +
                     Section("Capabilities used", CapabilityTexts(used)) + Section("Peaks", peaks) +
                     ProfileSections(audit.assessment.profiles) + Section("Left behind", left);
  if (!audit.findings.created_objects)
    text += "The command only queried the device, so this says little.\n";
  const std::string& clue = audit.findings.clue.text;
  const std::string& last = audit.findings.last_refusal.text;
  if (!clue.empty() && clue != last)
    text += fmt::format("Earlier refusal, which may have started a failure:\n  {}\n",
                        watch::AsText(clue));
  if (!last.empty()) {
    text += fmt::format("Last refusal (what is refused does not count as used):\n  {}\n",
                        watch::AsText(last));
  }
  return text;
}

std::string Json(const Audit& audit) {
  const int status = audit.wait_status;
  const ordered_json null;
  const auto text_of = [&](const run::Refusals::Line& line) {
    return line.text.empty() ? null : ordered_json(watch::AsText(line.text));
  };
  ordered_json report{
      {"version", kJsonVersion},
      {"command", watch::AsTexts(audit.command)},
      {"exit_status", WIFEXITED(status) ? ordered_json(WEXITSTATUS(status)) : null},
      {"signal", WIFSIGNALED(status) ? ordered_json(watch::SignalName(WTERMSIG(status))) : null},
      {"opened_device", audit.findings.opened_device},
      {"clue", text_of(audit.findings.clue)},
      {"last_refusal", text_of(audit.findings.last_refusal)},
      {"used", ToJson(audit.assessment.used)}};
  for (const auto& [name, unmet] : audit.assessment.profiles) {
    ordered_json entry{{"name", name}, {"enough", audit.findings.opened_device && unmet.Empty()}};
    entry.update(ToJson(unmet));
    entry["quirks"] = unmet.quirks;
    report["profiles"].push_back(entry);
  }
  for (size_t kind = 0; kind < kObjectNames.size(); ++kind)
    report["left_behind"][AsKey(kObjectNames[kind])] = audit.findings.left_behind[kind];
  return report.dump(2) + '\n';
}

}  // namespace urxe::audit
