#include "tools/commands/crashtest/checker.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>

#include "tools/lib/text/quoting.h"
#include "tools/lib/watch/descendants.h"

namespace urxe::crashtest {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kKeptOutput = 4096;
constexpr int kTickMilliseconds = 100;

// `quote` is the one that is open at that place, if any.
std::string Quoted(const std::string& path, std::string_view quote) {
  if (std::ranges::all_of(path, IsPlain)) return path;
  return fmt::format("{0}{1}{0}", quote, text::ShellQuoted(path));
}

// In a session of its own, its `kill 0` spares us. Unlike fork, this costs the same after a long
// journal.
Result<pid_t> Spawn(std::string command, const Fd& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, *output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, *output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  std::string shell = "/bin/sh";
  std::string option = "-c";
  const std::array<char*, 4> arguments{shell.data(), option.data(), command.data()};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, shell.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) return Cannot("start the checker");
  return pid;
}

void KeepOutput(Fd& pipe, std::string& output) {
  std::array<char, 1 << 16> bytes;
  const ssize_t size = read(*pipe, bytes.data(), bytes.size());
  if (size == 0) pipe = Fd();
  output.append(bytes.data(), std::max<ssize_t>(size, 0));
  output.erase(0, output.size() - std::min(output.size(), kKeptOutput));
}

}  // namespace

bool IsPlain(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
         std::string_view("/._-").find(character) != std::string_view::npos;
}

std::string WithPath(std::string_view command, const std::string& path) {
  std::string result;
  std::string open = " ";  // The quotes and parentheses around this place.
  while (!command.empty()) {
    const char within = open.back();
    const bool quoted = within == '\'' || within == '"';
    if (command.starts_with(kPlaceholder)) {
      result += Quoted(path, quoted ? std::string_view(&within, 1) : "");
      command.remove_prefix(kPlaceholder.size());
      continue;
    }
    const char next = command.front();
    const bool pair = within != '\'' && (next == '\\' || command.starts_with("$("));
    if (quoted ? next == within : next == ')' && within == '(') {
      open.pop_back();
    } else if (pair ? next == '$' : !quoted && (next == '\'' || next == '"' || next == '(')) {
      open += pair ? '(' : next;
    }
    const std::string_view taken = command.substr(0, pair ? 2 : 1);
    result += taken;
    command.remove_prefix(taken.size());
  }
  return result;
}

std::string Ending(int wait_status) {
  if (WIFSIGNALED(wait_status)) return "died of " + watch::SignalName(WTERMSIG(wait_status));
  return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
}

Result<std::optional<Objection>> Check(const Options& options, const std::string& image,
                                       const watch::Signals& signals,
                                       const std::function<void()>& tick) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Cannot("open a pipe");
  Fd pipe(ends[0]);
  fcntl(*pipe, F_SETFL, O_NONBLOCK);
  auto pid = Spawn(WithPath(options.check, image), Fd(ends[1]));
  if (!pid) return Pass(pid);

  const Clock::time_point start = Clock::now();
  std::string output;
  std::optional<int> status;
  while (!(status = watch::ReapChildren(*pid)) &&
         Clock::now() - start < watch::Seconds(options.timeout)) {
    tick();
    std::array<pollfd, 2> events{{{signals.Descriptor(), POLLIN}, {*pipe, POLLIN}}};
    poll(events.data(), events.size(), kTickMilliseconds);
    signals.Next();
    KeepOutput(pipe, output);
  }
  kill(-*pid, SIGKILL);
  watch::EndDescendants();
  KeepOutput(pipe, output);
  if (status == 0) return std::nullopt;
  return Objection{
      status ? Ending(*status) : fmt::format("did not end within --timeout {} s", options.timeout),
      output};
}

}  // namespace urxe::crashtest
