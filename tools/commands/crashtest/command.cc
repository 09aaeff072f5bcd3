#include "tools/commands/crashtest/command.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include <CLI/CLI.hpp>

#include "emulator/journal/journal_entry.h"
#include "emulator/os/entropy.h"
#include "tools/commands/crashtest/checker.h"
#include "tools/commands/crashtest/examination.h"
#include "tools/lib/launch/run.h"
#include "tools/lib/watch/descendants.h"
#include "tools/lib/watch/report.h"
#include "tools/lib/watch/status_line.h"
#include "tools/lib/watch/watched_run.h"

namespace urxe::crashtest {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostImages = 10'000'000;

// Now, and not when a long run has found something to keep.
Result<> CheckKeep(const std::string& keep) {
  if (keep.empty()) return Refuse(EINVAL, "--keep needs a directory");
  fs::path nearest = fs::absolute(keep);
  while (access(nearest.c_str(), F_OK) != 0 && errno == ENOENT) nearest = nearest.parent_path();
  if (access((nearest / ".").c_str(), W_OK) == 0) return {};
  return Refuse(EINVAL, "cannot keep a failing image in {:?}: {}; choose another --keep", keep,
                std::strerror(errno));
}

Result<> CheckOptions(const Options& options) {
  if (!(options.timeout > 0))
    return Refuse(EINVAL, "--timeout {} leaves no time; give more than 0 seconds", options.timeout);
  if (access(options.file.c_str(), R_OK) != 0 && errno != ENOENT)
    return Cannot(fmt::format("read --file {:?}", options.file));
  if (options.file.empty() || (fs::exists(options.file) && !fs::is_regular_file(options.file)))
    return Refuse(EINVAL, "--file {:?} is no regular file", options.file);
  if (auto usable = CheckKeep(options.keep); !usable) return usable;
  if (watch::IsSameFile(options.file, options.KeptImage()) ||
      watch::IsSameFile(options.file, options.KeptReport()))
    return Refuse(EINVAL, "--file {:?} is where a failure would be kept; choose another --keep",
                  options.file);
  if (options.run.pcap && watch::IsSameFile(options.file, *options.run.pcap))
    return Refuse(EINVAL, "--pcap would overwrite --file {:?}; choose another", options.file);
  return {};
}

// Runs the command and then the examination, each in a process of its own, so that a signal can
// end either at any point. Nothing of them outlives it.
class Supervisor {
 public:
  Supervisor(const Options& options, watch::Signals signals)
      : options_(options),
        signals_(std::move(signals)),
        seed_(options.run.seed.value_or(Entropy()())) {}
  Supervisor(const Supervisor&) = delete;
  ~Supervisor() {
    watch::EndDescendants();
    std::error_code ignored;
    if (!scratch_.empty()) fs::remove_all(scratch_, ignored);
    if (interruption_) watch::DieOf(*interruption_);
  }

  Result<int> Run(const std::vector<std::string>& command) {
    if (auto made = MakeScratch(); !made) return Pass(made);
    launch::RunOptions run_options = options_.run;
    run_options.seed = seed_;
    auto run = watch::WatchedRun::Start(run_options, command, [&] {
      setenv(journal::kJournalVariable, scratch_.c_str(), 1);
      signals_.GiveBack();
    });
    if (!run) return Pass(run);
    const std::optional<int> status = Await(run->Pid());
    if (!status) return kNoVerdict;
    if (run->NeverExecuted()) return WEXITSTATUS(*status);
    if (*status != 0) return NoVerdict(fmt::format("the command {}\n", Ending(*status)));
    if (!run->Gather().opened_device) return NoVerdict("the command never opened the device\n");
    // They could go on writing.
    if (const size_t ended = watch::EndDescendants())
      fmt::print(stderr, "urxe: ended the processes that the command left running ({})\n", ended);
    return ExamineInChild();
  }

 private:
  Result<> MakeScratch() {
    const char* variable = std::getenv("TMPDIR");
    const fs::path parent = fs::absolute(variable != nullptr && *variable != 0 ? variable : "/tmp");
    std::string path = parent / "urxe-crashtest.XXXXXX";
    if (mkdtemp(path.data()) == nullptr)
      return Cannot(fmt::format("create a directory in {:?} (TMPDIR)", parent.string()));
    scratch_ = path;
    fs::create_symlink(fs::absolute(options_.file), scratch_ / journal::kJournalledFileName);
    return watch::ReportFile::Create(scratch_ / journal::kJournalName).map([](const auto&) {});
  }

  Result<int> ExamineInChild() {
    const pid_t child = fork();
    if (child < 0) return Cannot("start a process");
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      signals_.GiveBack();
      const int status = ExamineOrSayWhy();
      std::fflush(nullptr);
      _exit(status);
    }
    const std::optional<int> status = Await(child);
    if (status && WIFEXITED(*status)) return WEXITSTATUS(*status);
    watch::StatusLine().Erase();
    if (status) interruption_ = WTERMSIG(*status);
    return kNoVerdict;
  }

  int ExamineOrSayWhy() const {
    Result<int> status;
    try {
      status = Examine(options_, scratch_, seed_);
    } catch (const std::exception& error) {
      status = Refuse(EIO, "{}", error.what());
    }
    if (status) return *status;
    watch::StatusLine().Erase();
    return launch::Fail(status.error().cause);
  }

  // Its wait status, unless we are interrupted.
  std::optional<int> Await(pid_t child) {
    while (true) {
      const std::optional<int> status = watch::ReapChildren(child);
      bool signalled = false;
      for (; const auto signal = signals_.Next(); signalled = true) {
        if (signal->ssi_signo != SIGCHLD) interruption_ = signal->ssi_signo;
      }
      if (interruption_) return std::nullopt;
      if (status) return status;
      pollfd event{signals_.Descriptor(), POLLIN};
      if (!signalled) poll(&event, 1, -1);
    }
  }

  const Options& options_;
  watch::Signals signals_;
  uint64_t seed_;
  fs::path scratch_;
  std::optional<int> interruption_;
};

Result<int> Supervise(const Options& options, const std::vector<std::string>& command) {
  if (auto valid = CheckOptions(options); !valid) return Pass(valid);
  // An earlier failure must not be taken for this run's.
  fs::remove(options.KeptImage());
  fs::remove(options.KeptReport());
  watch::AdoptDescendants();
  auto signals = watch::Signals::Take({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE});
  if (!signals) return Pass(signals);
  return Supervisor(options, std::move(*signals)).Run(command);
}

}  // namespace

CLI::App* AddCommand(CLI::App& app, Options& options) {
  CLI::App* command =
      app.add_subcommand("crashtest",
                         "Check what power cuts could leave of a file: urxe crashtest --file FILE "
                         "--check 'COMMAND {}' -- COMMAND...");
  command->add_option("--file", options.file, "The mapped file that peers write to")
      ->type_name("FILE")
      ->required();
  command
      ->add_option("--check", options.check,
                   "A shell command that succeeds if the image {} is sound")
      ->check([](const std::string& check) {
        return check.find(kPlaceholder) != std::string::npos
                   ? ""
                   : "it needs {} for the image's path, within quotes, as in --check 'fsck {}'";
      })
      ->type_name("'COMMAND {}'")
      ->required();
  command->add_option("--images", options.images, "The most to check; beyond it, --seed picks them")
      ->check(CLI::Range(size_t{2}, kMostImages).description(""))
      ->type_name("N")
      ->capture_default_str();
  command->add_option("--timeout", options.timeout, "The time limit of each check")
      ->type_name("SECONDS")
      ->capture_default_str();
  command->add_option("--keep", options.keep, "Where to keep the first image that fails")
      ->type_name("DIR")
      ->capture_default_str();
  launch::AddRunOptions(*command, options.run);
  return command;
}

int Run(const Options& options, const std::vector<std::string>& command) {
  const Result<int> status = Supervise(options, command);
  return status ? *status : launch::Fail(status.error().cause);
}

}  // namespace urxe::crashtest
