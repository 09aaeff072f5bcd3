#include "tools/lib/watch/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>

#include "tools/lib/launch/init.h"

namespace urxe::watch {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr Seconds kTickWhileEnding{0.02};
constexpr Seconds kWaitAfterTerm{2};
// For a process that we may not kill, or that is stuck in the kernel.
constexpr Seconds kWaitAfterKill{5};

bool HasChildren() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// By parent.
std::multimap<pid_t, pid_t> LivingProcesses() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  // The numbers in another namespace's /proc would name other processes here.
  if (fs::read_symlink("/proc/self", ignored) != std::to_string(getpid())) return children;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    std::string stat;
    if (pid == 0 || !std::getline(std::ifstream(entry.path() / "stat"), stat, '\0')) continue;
    const std::string head = stat.substr(0, stat.rfind(')'));
    if (head.ends_with("(urxe-janitor") || head.ends_with("(urxe-broker")) continue;
    char state = 0;
    pid_t parent = 0;
    if (std::sscanf(stat.c_str() + head.size(), ") %c %d", &state, &parent) != 2) continue;
    // A process whose first thread has ended shows as a zombie too.
    if (state != 'Z' || fs::hard_link_count(entry.path() / "task", ignored) > 3)
      children.emplace(parent, pid);
  }
  return children;
}

}  // namespace

void AdoptDescendants() {
  // Children that were there before, such as the tee of `urxe matrix > >(tee log)`, stay behind.
  if (HasChildren()) launch::StepDown();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::optional<int> ReapChildren(pid_t child) {
  std::optional<int> result;
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == child) result = status;
  }
  return result;
}

std::vector<pid_t> LivingDescendants() {
  if (!HasChildren()) return {};
  std::multimap<pid_t, pid_t> children = LivingProcesses();
  std::vector<pid_t> family{getpid()};
  for (size_t i = 0; i < family.size(); ++i) {
    while (const auto child = children.extract(family[i])) family.push_back(child.mapped());
  }
  family.erase(family.begin());
  return family;
}

size_t EndProcesses(const std::function<std::vector<pid_t>()>& living,
                    const std::function<void(Seconds)>& pause) {
  std::vector<pid_t> processes = living();
  const size_t count = processes.size();
  for (const pid_t process : processes) {
    kill(process, SIGTERM);
    kill(process, SIGCONT);
  }
  const Clock::time_point start = Clock::now();
  while (!processes.empty() && Clock::now() - start < kWaitAfterTerm + kWaitAfterKill) {
    if (Clock::now() - start > kWaitAfterTerm) {
      for (const pid_t process : processes) kill(process, SIGKILL);
    }
    pause(kTickWhileEnding);
    processes = living();
  }
  return count;
}

size_t EndDescendants() {
  return EndProcesses(LivingDescendants, [](Seconds pause) { std::this_thread::sleep_for(pause); });
}

}  // namespace urxe::watch
