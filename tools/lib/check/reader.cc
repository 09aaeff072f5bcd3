#include "tools/lib/check/reader.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "tools/lib/launch/installation.h"
#include "tools/lib/text/small_file.h"
#include "tools/lib/watch/report.h"

namespace urxe::check {
namespace {

using nlohmann::ordered_json;

struct Counted {
  Finding finding;
  uint64_t count;
};

// The program can write to the log, so nothing in it is trusted.
template <size_t kSize>
std::string TextIn(const std::array<char, kSize>& bytes) {
  return {bytes.data(), strnlen(bytes.data(), kSize)};
}

std::vector<Counted> FindingsIn(const FindingLog& log, bool over) {
  std::vector<Counted> findings;
  for (const FindingLog::Findings* set : {&log.findings, &log.leaks}) {
    for (const auto& slot : set->slots) {
      const int64_t count = slot.count;
      if (slot.filled == 0 || count <= 0) continue;
      const Finding finding = slot.value;
      if (finding.kind < Kind::kCount && (over || finding.provisional == 0))
        findings.push_back({finding, static_cast<uint64_t>(count)});
    }
  }
  std::ranges::sort(findings, {}, [](const Counted& each) { return each.finding.order; });
  return findings;
}

std::vector<Symbols::Address> AddressesOf(const FindingLog& log, StackId id) {
  std::vector<Symbols::Address> addresses;
  const Stack* stack = log.stacks.At(static_cast<uint32_t>(id) - 1);
  for (const Frame frame : stack != nullptr ? *stack : Stack{}) {
    if (frame.offset == 0) break;
    const ModulePath* module = log.modules.At(frame.module - 1U);
    addresses.emplace_back(module != nullptr ? TextIn(*module) : "", uint64_t{frame.offset});
  }
  return addresses;
}

bool IsIn(const SourceFrame& frame, std::initializer_list<std::string_view> libraries) {
  const std::string name = std::filesystem::path(frame.module).filename();
  return std::ranges::any_of(libraries,
                             [&](std::string_view each) { return name.starts_with(each); });
}

// What lies between the program's call and us.
bool IsPlumbing(const SourceFrame& frame) {
  return IsIn(frame, {"libc.so", "libibverbs", "librdmacm", "librxe-", "libasan", "libclang_rt",
                      "libstdc++"}) ||
         frame.file.ends_with("/infiniband/verbs.h") ||
         frame.file.ends_with("/rdma/rdma_verbs.h") || frame.function.starts_with("__asan") ||
         frame.function.starts_with("__interceptor");
}

ordered_json TextOrNull(const std::string& text) {
  return text.empty() ? ordered_json() : ordered_json(watch::AsText(text));
}

ordered_json Json(const std::vector<Mistake>& mistakes) {
  ordered_json list = ordered_json::array();
  for (const Mistake& mistake : mistakes) {
    ordered_json places = ordered_json::array();
    for (const SourcePlace& place : mistake.places) {
      ordered_json frames = ordered_json::array();
      for (const SourceFrame& frame : place.frames) {
        frames.push_back({{"function", TextOrNull(frame.function)},
                          {"file", TextOrNull(frame.file)},
                          {"line", frame.file.empty() ? ordered_json() : ordered_json(frame.line)},
                          {"module", TextOrNull(frame.module)},
                          {"offset", frame.offset}});
      }
      places.push_back({{"role", kRoleNames[static_cast<size_t>(place.role)]}, {"frames", frames}});
    }
    list.push_back({{"kind", InfoOf(mistake.kind).name},
                    {"message", watch::AsText(mistake.message)},
                    {"count", mistake.count},
                    {"pid", mistake.process},
                    {"places", places},
                    {"advice", InfoOf(mistake.kind).advice},
                    {"set_aside_by", TextOrNull(mistake.set_aside_by)}});
  }
  return list;
}

}  // namespace

void AddOptions(CLI::App& command, Options& options) {
  command.add_option("--allow", options.allowed, "Set aside the findings of a kind; repeatable")
      ->type_name("KIND")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option("--suppressions", options.suppression_files,
                  "Set aside the findings that a file names; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

std::string Verdict::Summary() const {
  const auto counted = [](size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  std::string text = mistakes.empty() ? "no findings" : counted(mistakes.size(), "finding");
  if (dropped != 0) text += fmt::format(", and {} more for which there was no room", dropped);
  if (!set_aside.empty()) text += fmt::format(", {} set aside", set_aside.size());
  if (!leaks.empty()) text += ", " + counted(leaks.size(), "leak");
  if (lacks_places)
    text += fmt::format("; places beyond the first {} are not known", FindingLog::kStacks);
  return text;
}

void Verdict::AddTo(ordered_json& report) const {
  report["findings"] = Json(mistakes);
  report["leaks"] = Json(leaks);
  report["set_aside"] = Json(set_aside);
  report["dropped"] = dropped;
}

Result<Reader> Reader::Create(const Options& options) {
  Reader reader;
  for (const std::string& name : options.allowed) {
    const Result<Kind> kind = KindNamed(name);
    if (!kind) return Refuse(EINVAL, "--allow: {}", kind.error().cause);
    reader.suppressions_.push_back({"--allow", *kind});
  }
  std::vector<std::string> files = options.suppression_files;
  files.push_back(launch::Installation::Here().Suppressions());
  for (const std::string& file : files) {
    auto read =
        text::ReadSmallFile(file, fmt::format("read the suppressions {:?}", file))
            .and_then([&](const std::string& text) { return ParseSuppressions(text, file); });
    if (!read) return Pass(read);
    std::ranges::move(*read, std::back_inserter(reader.suppressions_));
  }
  return reader;
}

std::vector<SourceFrame> Reader::FramesOf(const FindingLog& log, StackId stack) {
  std::vector<SourceFrame> frames;
  for (const Symbols::Address& address : AddressesOf(log, stack))
    std::ranges::copy(symbols_.At(address), std::back_inserter(frames));
  // A thread of librdmacm's has no other frames.
  if (const auto call = std::ranges::find_if_not(frames, IsPlumbing); call != frames.end())
    frames.erase(frames.begin(), call);
  // What starts the process or the thread tells nothing.
  const auto start = std::find_if(frames.rbegin(), frames.rend(), [](const SourceFrame& frame) {
    return IsIn(frame, {"libc.so"});
  });
  if (start != frames.rend() && start - frames.rbegin() <= 1)
    frames.erase(start.base(), frames.end());
  while (frames.size() > 1 && IsIn(frames.back(), {"libc.so"})) frames.pop_back();
  return frames;
}

Verdict Reader::Read(const FindingLog& log, bool over) {
  const std::vector<Counted> findings = FindingsIn(log, over);
  std::set<Symbols::Address> addresses;
  for (const auto& [finding, count] : findings) {
    for (const Place place : finding.places) {
      for (Symbols::Address& address : AddressesOf(log, place.stack))
        addresses.insert(std::move(address));
    }
  }
  symbols_.Resolve(addresses);

  Verdict verdict{.dropped = static_cast<uint64_t>(std::max<int64_t>(log.dropped, 0)),
                  .lacks_places = log.lacks_stacks != 0};
  // An optimiser may make several calls of one line.
  std::map<std::string, size_t> known;
  for (const auto& [finding, count] : findings) {
    Mistake mistake{finding.kind, TextIn(finding.message), finding.process, count};
    for (const Place place : finding.places) {
      std::vector<SourceFrame> frames = FramesOf(log, place.stack);
      if (!frames.empty() && static_cast<size_t>(place.role) < kRoleNames.size())
        mistake.places.push_back({place.role, std::move(frames)});
    }
    const auto suppression = std::ranges::find_if(
        suppressions_, [&](const Suppression& each) { return each.Matches(mistake); });
    if (suppression != suppressions_.end()) mistake.set_aside_by = suppression->origin;
    std::vector<Mistake>& list = !mistake.set_aside_by.empty() ? verdict.set_aside
                                 : mistake.kind == Kind::kLeak ? verdict.leaks
                                                               : verdict.mistakes;
    const auto [entry, fresh] = known.emplace(mistake.Identity(), list.size());
    if (fresh) {
      list.push_back(std::move(mistake));
    } else {
      list[entry->second].count += count;
    }
  }
  return verdict;
}

}  // namespace urxe::check
