#include "tools/commands/crashtest/report.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "tools/lib/watch/report.h"

namespace urxe::crashtest {
namespace {

constexpr size_t kShortRows = 8;

std::string_view NameOf(const Operation& operation) {
  if (operation.kind == Kind::kVisibilityFlush) return "FLUSH (global)";
  if (operation.kind == Kind::kPersistentFlush) return "FLUSH (persistent)";
  const OperationInfo& info = InfoOf(operation.request);
  if (info.Is(wire::Operation::kWrite)) return "WRITE";
  if (info.Is(wire::Operation::kRead)) return "READ response";
  return info.IsAtomic() ? "atomic" : info.name;
}

std::string FateOfStore(const Replay& replay, size_t index, Range lost) {
  const Range range = replay.Whole().operations[index].range;
  const auto at_risk = replay.AtRisk().find(index);
  if (at_risk == replay.AtRisk().end()) return "present, flushed";
  if (lost.Empty()) return "present";
  std::string fate =
      lost == range ? "MISSING" : fmt::format("TORN: lacks {} to {}", lost.begin, lost.end - 1);
  if (at_risk->second == range.Size()) return fate;
  return fmt::format("{}, but for {} flushed bytes", fate, range.Size() - at_risk->second);
}

std::string Counted(size_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

}  // namespace

std::string Summary(const History& history) {
  return fmt::format(
      "{} and {}",
      Counted(std::ranges::count_if(history.operations, &Operation::IsStore), "write", "writes"),
      Counted(std::ranges::count(history.operations, Kind::kPersisted, &Operation::kind),
              "persistent FLUSH", "persistent FLUSHes"));
}

std::string Described(const Objection& objection) {
  std::string text = fmt::format("The checker {}{}\n", objection.ending,
                                 objection.output.empty() ? "." : ", and said:");
  std::istringstream lines(watch::AsText(objection.output, "\n\t"));
  for (std::string line; std::getline(lines, line);) text += "  " + line + '\n';
  return text;
}

std::string Operations(const Replay& replay, const Cut& cut, Length length) {
  if (replay.Position() == 0) {
    return "The power fails before the first remote write. The image has all of the command's own "
           "stores,\nalso those that it made later.\n";
  }
  const std::span happened = std::span(replay.Whole().operations).first(replay.Position());
  std::vector<bool> completed(happened.size());
  size_t rows = happened.size();
  for (const Operation& operation : happened) {
    if (operation.kind != Kind::kPersisted) continue;
    completed[operation.flush] = true;
    --rows;
  }
  const size_t first_loss = cut.size() > kShortRows ? cut[cut.size() - kShortRows].operation : 0;

  constexpr std::string_view kRow = "{:>8}  {:<18}  {:<8}  {:>10}  {:>8}  {}\n";
  std::string text = fmt::format("The power fails after operation {}:\n", rows) +
                     fmt::format(kRow, "#", "operation", "QP", "offset", "bytes", "in the image");
  size_t row = 0;
  for (size_t index = 0; index < happened.size(); ++index) {
    const Operation& operation = happened[index];
    if (operation.kind == Kind::kPersisted) continue;
    const Range lost = LossOf(cut, index);
    const bool recent = ++row + kShortRows > rows;
    if (length == Length::kShort && !recent && (lost.Empty() || index < first_loss)) continue;
    const char* flush = operation.kind == Kind::kVisibilityFlush ? "(persists nothing)"
                        : completed[index]                       ? "(completed)"
                                                                 : "(not completed)";
    text += fmt::format(kRow, row, NameOf(operation), fmt::format("{:#x}", operation.qpn),
                        operation.range.begin, operation.range.Size(),
                        operation.IsStore() ? FateOfStore(replay, index, lost) : flush);
  }
  return text;
}

}  // namespace urxe::crashtest
