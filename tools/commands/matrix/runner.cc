#include "tools/commands/matrix/runner.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "tools/lib/watch/descendants.h"

namespace urxe::matrix {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Seconds kTick{0.25};

// In a session of its own, a script's `kill 0` does not reach us, and nothing waits for the
// keyboard.
void Detach(const Fd& output) {
  setsid();
  const Fd nothing(open("/dev/null", O_RDONLY));
  dup2(*nothing, STDIN_FILENO);
  dup2(*output, STDOUT_FILENO);
  dup2(*output, STDERR_FILENO);
}

}  // namespace

Result<bool> Runner::Run(Trial& trial) {
  auto running = Start(trial);
  if (!running) return Pass(running);
  trial.started = true;
  const std::optional<int> status = AwaitCommand(*running, trial);
  // Now, because the death of one process brings errors to its peers.
  trial.findings = running->run.Gather();
  if (const check::FindingLog* log = running->run.Log())
    trial.verdict = reader_.Read(*log, /*over=*/status.has_value());
  if (status) trial.Judge(*status);
  const size_t ended = EndProcesses(*running);
  if (status) trial.leftovers = ended;

  int unread = 0;
  ioctl(*running->output, FIONREAD, &unread);
  for (size_t kept = 1; unread > 0 && kept > 0; unread -= kept) kept = KeepOutput(*running);
  for (const check::Mistake& mistake : trial.verdict.mistakes) running->log.Append(mistake.Text());
  trial.output_tail = running->log.Tail();
  return running->log.Finish().map([&] { return !running->run.NeverExecuted(); });
}

std::optional<int> Runner::Interruption() {
  while (const auto signal = signals_.Next()) {
    if (signal->ssi_signo != SIGCHLD) interruption_ = signal->ssi_signo;
  }
  return interruption_;
}

Result<Runner::Running> Runner::Start(const Trial& trial) {
  auto file = watch::ReportFile::Create(trial.log);
  if (!file) return Pass(file);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Cannot("open a pipe");
  Fd ours(ends[0]);
  Fd theirs(ends[1]);

  launch::RunOptions options = options_.run;
  options.loaded = trial.profile;
  options.isolate = true;
  options.check = !options_.no_check;
  auto run = watch::WatchedRun::Start(options, command_, [&] {
    Detach(theirs);
    ours = Fd();
    theirs = Fd();
    signals_.GiveBack();
  });
  if (!run) return Pass(run);
  return Running{std::move(*run), std::move(ours), OutputLog(std::move(*file))};
}

std::optional<int> Runner::AwaitCommand(Running& running, Trial& trial) {
  const Clock::time_point start = Clock::now();
  while (true) {
    trial.time = Clock::now() - start;
    if (Interruption()) return std::nullopt;
    if (const std::optional<int> status = running.run.Reap()) return status;
    const Seconds left = Seconds(options_.timeout) - trial.time;
    if (left <= Seconds::zero()) {
      trial.outcome = Outcome::kHung;
      return std::nullopt;
    }
    progress_.Running(trial);
    Listen(running, std::min(left, kTick));
  }
}

size_t Runner::EndProcesses(Running& running) {
  const auto living = [&] {
    Interruption();
    std::vector<pid_t> processes = watch::LivingDescendants();
    // Where /proc does not show it, the command's group stands for them all.
    if (!running.run.Reap() && processes.empty()) processes.push_back(-running.run.Pid());
    return processes;
  };
  return watch::EndProcesses(living, [&](Seconds pause) { Listen(running, pause); });
}

void Runner::Listen(Running& running, Seconds duration) {
  const auto end = Clock::now() + duration;
  for (Seconds left = duration; left > Seconds::zero(); left = end - Clock::now()) {
    std::array<pollfd, 2> events{{{signals_.Descriptor(), POLLIN}, {*running.output, POLLIN}}};
    poll(events.data(), events.size(), std::chrono::ceil<std::chrono::milliseconds>(left).count());
    if (events[1].revents != 0 && KeepOutput(running) == 0) running.output = Fd();
    if (events[0].revents != 0) return;
  }
}

size_t Runner::KeepOutput(Running& running) {
  std::array<char, 1 << 16> bytes;
  const size_t size = std::max<ssize_t>(read(*running.output, bytes.data(), bytes.size()), 0);
  running.log.Append({bytes.data(), size});
  return size;
}

}  // namespace urxe::matrix
