#include "tools/commands/crashtest/examination.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "emulator/journal/inode.h"
#include "emulator/os/mapping.h"
#include "tools/commands/crashtest/image.h"
#include "tools/commands/crashtest/plan.h"
#include "tools/commands/crashtest/report.h"
#include "tools/lib/watch/descendants.h"
#include "tools/lib/watch/report.h"
#include "tools/lib/watch/status_line.h"

namespace urxe::crashtest {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPeriodOnTerminal{100};
constexpr std::chrono::milliseconds kPeriodInLog{10'000};

// Plain, so that it survives even a shell within the checker's shell.
std::string ImageName(const fs::path& file) {
  std::string name = file.filename();
  std::ranges::replace_if(name, std::not_fn(IsPlain), '_');
  return name;
}

size_t Digest(const Cut& cut) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(cut.data()), cut.size() * sizeof(Loss)});
}

std::string Scope(const Plan& plan, size_t checked) {
  constexpr double kCountless = 1e12;
  if (!plan.IsSample()) return fmt::format("all {} images", checked);
  return fmt::format(
      "a sample of {} out of {} images", checked,
      plan.possible < kCountless ? fmt::format("{:.0f}", plan.possible) : "over 10^12");
}

class Examination {
 public:
  Examination(const Options& options, const History& history, Image& image,
              const watch::Signals& signals, uint64_t seed)
      : options_(options), image_(image), signals_(signals), seed_(seed), replay_(history) {}

  Result<int> Run() {
    auto objection = BuildAndCheck({}, "checking the complete image");
    if (!objection) return Pass(objection);
    if (*objection) {
      return NoVerdict(
          fmt::format("the checker rejects {:?} as the command left it, with no power cut.\n{}",
                      options_.file, Described(**objection)));
    }
    if (image_.Undo(replay_.Whole())) {
      Note(
          "bytes that peers wrote were also changed in another way, such as by the command's own "
          "stores; the images lack those changes");
    }
    if (replay_.Whole().lost_stores)
      Note("the file was replaced or cut short; the writes that went with that are left out");
    return CheckAll(Plan::For(replay_.Whole(), options_.images, seed_));
  }

 private:
  Result<int> CheckAll(const Plan& plan) {
    // A sample can draw a cut twice.
    std::set<std::pair<size_t, size_t>> seen;
    size_t checked = 0;
    for (const Recipe& recipe : plan.recipes) {
      AdvanceTo(recipe.position);
      const Cut cut = CutBy(recipe, replay_);
      if (plan.IsSample() && !seen.emplace(recipe.position, Digest(cut)).second) continue;
      ++checked;
      const std::vector<Patch> survivors = Survivors(cut, replay_);
      auto objection = BuildAndCheck(
          survivors, fmt::format("checking image {} of {}", &recipe - plan.recipes.data() + 1,
                                 plan.recipes.size()));
      if (!objection) return Pass(objection);
      if (*objection) return Keep(cut, survivors, **objection);
    }
    line_.Erase();
    fmt::print("PASSED: {}, from {} (--seed {})\n", Scope(plan, checked), Summary(replay_.Whole()),
               seed_);
    return 0;
  }

  void AdvanceTo(size_t position) {
    while (replay_.Position() < position) {
      for (const Piece& piece : replay_.Step())
        image_.Persist(replay_.Whole().stores[piece.store].patch.Part(piece.range));
    }
  }

  Result<std::optional<Objection>> BuildAndCheck(std::span<const Patch> patches,
                                                 const std::string& status) {
    image_.Build(patches);
    return Check(options_, image_.Path(), signals_, [&] {
      if (Clock::now() - shown_at_ < (line_.OnTerminal() ? kPeriodOnTerminal : kPeriodInLog))
        return;
      shown_at_ = Clock::now();
      line_.Show("urxe: " + status);
    });
  }

  Result<int> Keep(const Cut& cut, std::span<const Patch> survivors, const Objection& objection) {
    const auto report = [&](Length length) {
      return fmt::format(
          "FAILED: a power cut can leave an image of {:?} that the checker rejects (--seed "
          "{})\n{}{}",
          options_.file, seed_, Operations(replay_, cut, length), Described(objection));
    };
    line_.Erase();
    fmt::print("{}", report(Length::kShort));
    auto kept = watch::ReportFile::Create(options_.KeptReport()).and_then([&](const auto& file) {
      return file.Write(report(Length::kFull));
    });
    if (!kept) return Pass(kept);
    image_.Save(survivors, options_.KeptImage());
    fmt::print("Every operation is in {}. To check the image again:\n  {}\n",
               watch::AsText(options_.KeptReport().string()),
               watch::AsText(WithPath(options_.check, options_.KeptImage()), "\n\t"));
    return kCaught;
  }

  void Note(std::string_view text) const {
    line_.Erase();
    fmt::print(stderr, "urxe: {}\n", text);
  }

  const Options& options_;
  Image& image_;
  const watch::Signals& signals_;
  uint64_t seed_;
  Replay replay_;
  watch::StatusLine line_;
  Clock::time_point shown_at_ = Clock::now();
};

Result<Mapping> MapJournal(const fs::path& scratch) {
  const fs::path path = scratch / journal::kJournalName;
  const Fd journal(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!journal) {
    return Refuse(ENOSPC,
                  "the journal did not fit in {:?}, or within `ulimit -f`, or a process had no "
                  "descriptor for it; "
                  "set TMPDIR to a place with more room, or raise the limits",
                  scratch.parent_path().string());
  }
  const size_t size = fs::file_size(path);
  return size == 0 ? Mapping() : Mapping::Shared(*journal, 0, size);
}

}  // namespace

Result<int> Examine(const Options& options, const fs::path& scratch, uint64_t seed) {
  watch::AdoptDescendants();
  auto signals = watch::Signals::Take({});
  if (!signals) return Pass(signals);
  auto journal = MapJournal(scratch);
  if (!journal) return Pass(journal);
  if (!fs::is_regular_file(options.file))
    return NoVerdict(fmt::format("the command left no file {:?}\n", options.file));
  const File file = File::Open(options.file, O_RDONLY);
  auto history =
      History::Read(journal->Bytes(), journal::InodeAt(options.file), file.Status().st_size);
  if (!history) return Pass(history);
  if (history->stores.empty()) {
    return NoVerdict(fmt::format(
        "no remote write reached {:?}; {}\n", options.file,
        history->lost_stores
            ? "some did before it was replaced or cut short"
            : "the target must run within the command, map it with MAP_SHARED, and register that"));
  }
  watch::StatusLine().Show(fmt::format("urxe: recorded {}; checking up to {} images",
                                       Summary(*history), options.images));
  Image image(file, scratch, ImageName(options.file));
  return Examination(options, *history, image, *signals, seed).Run();
}

int NoVerdict(const std::string& cause) {
  watch::StatusLine().Erase();
  fmt::print(stderr, "urxe: no verdict: {}", cause);
  return kNoVerdict;
}

}  // namespace urxe::crashtest
