// killer URXE VICTIM SEED KILLS: runs pairs of victims, and kills one of each at a random moment.
//
// It needs a network namespace and a /dev/shm of its own, so that whatever is left there is stale.
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/stress/phase.h"
#include "tools/conform/harness/posix.h"

namespace urxe::test {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::array kSides = {"server", "client"};
constexpr std::array kPhaseNames = {"preparing", "starting", "connecting", "moving", "closing"};
constexpr int kSeries = 20;
// Far less than the connection manager's own retries would take.
constexpr Seconds kLongestSurvival(20);

template <typename T>
using BySideAndPhase = std::array<std::array<T, kPhases>, kSides.size()>;

void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// A victim under `urxe run`, in a process group of its own.
class Run {
 public:
  explicit Run(std::vector<const char*> command) {
    std::array<int, 2> ends = {};
    Check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
    channel_ = Fd(ends[0]);
    const Fd theirs(ends[1]);
    command.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO})
      posix_spawn_file_actions_adddup2(&actions, theirs.get(), fd);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    CheckError(posix_spawn(&pid_, command[0], &actions, &attributes,
                           const_cast<char**>(command.data()), environ),
               "posix_spawn");
    posix_spawn_file_actions_destroy(&actions);
  }
  Run(const Run&) = delete;
  ~Run() {
    if (pid_ != 0) kill(pid_, SIGKILL);
  }

  // Returns when it has entered the phase, or has ended. Nothing else may keep its output open.
  void Await(Phase phase) {
    Phase entered = kPreparing;
    while (phase_ < phase) {
      Require(BecomesReadable(channel_.get()), std::string("hung while ") + kPhaseNames[phase_]);
      if (read(channel_.get(), &entered, 1) != 1) return;
      phase_ = entered;
    }
  }

  void Kill(bool whole_group) const { kill(whole_group ? -pid_ : pid_, SIGKILL); }
  void ExpectNoPeer() const { shutdown(channel_.get(), SHUT_WR); }

  // The phase in which it was killed, or kPhases if it succeeded.
  Phase End() {
    Await(kPhases);
    // The name tells whether it got as far as exec.
    const bool prepared = ReadFile("/proc/" + std::to_string(pid_) + "/comm") != "urxe\n";
    int status = 0;
    Check(waitpid(std::exchange(pid_, 0), &status, 0) > 0, "waitpid");
    Require(status == 0 || status == SIGKILL, "a run ended with " + std::to_string(status));
    return status == 0 ? kPhases : std::max(phase_, prepared ? kStarting : kPreparing);
  }

 private:
  Fd channel_;
  pid_t pid_ = 0;
  Phase phase_ = kPreparing;
};

// Orphans come to this process, so it has every broker and janitor to wait for.
void RequireNothingLeft() {
  Require(Eventually([] {
            pid_t ended = 0;
            while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
            }
            return ended < 0;
          }),
          "processes are left: " + ReadFile("/proc/thread-self/children"));
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm"))
    Require(false, entry.path().string() + " is left");
  // The kernel closes sockets that were parked in messages a little later.
  for (const std::string table : {"/proc/net/udp", "/proc/net/udp6", "/proc/net/unix"}) {
    Require(Eventually([&] { return std::ranges::count(ReadFile(table), '\n') <= 1; }),
            "sockets are left:\n" + ReadFile(table));
  }
}

class Killer {
 public:
  Killer(const char* urxe, const char* victim, uint64_t seed)
      : urxe_(urxe), victim_(victim), random_(seed) {}

  // Times the phases of undisturbed pairs.
  void Rehearse() {
    constexpr int kRehearsals = 5;
    for (size_t side = 0; side < kSides.size(); ++side) {
      std::array<std::vector<Seconds>, kPhases> times;
      for (int i = 0; i < kRehearsals; ++i) {
        Run other(Command(1 - side));
        Run timed(Command(side));
        for (uint8_t phase = 0; phase < kPhases; ++phase) {
          const Clock::time_point start = Clock::now();
          timed.Await(static_cast<Phase>(phase + 1));
          times[phase].emplace_back(Clock::now() - start);
        }
        Require(timed.End() == kPhases && other.End() == kPhases, "a rehearsal was killed");
      }
      for (uint8_t phase = 0; phase < kPhases; ++phase) {
        std::ranges::sort(times[phase]);
        durations_[side][phase] = times[phase][kRehearsals / 2];
      }
    }
  }

  // Whether the kill came before the victim's own end.
  bool Strike() {
    const size_t side = random_() % kSides.size();
    const auto phase = static_cast<Phase>(random_() % kPhases);
    // Early moments are likelier: a busy machine makes the rehearsal slow, and this process late.
    const double fraction = std::generate_canonical<double, 32>(random_);
    const bool whole_group = random_() % 2 == 0;
    Run survivor(Command(1 - side));
    Run victim(Command(side));
    victim.Await(phase);
    std::this_thread::sleep_for(fraction * fraction * durations_[side][phase]);
    victim.Kill(whole_group);
    const Phase hit = victim.End();

    const Clock::time_point death = Clock::now();
    survivor.ExpectNoPeer();
    Require(survivor.End() == kPhases, "the survivor was killed");
    longest_survival_ = std::max<Seconds>(longest_survival_, Clock::now() - death);
    Require(longest_survival_ < kLongestSurvival, "the survivor was told too late");
    if (hit != kPhases) ++hits_[side][hit];
    return hit != kPhases;
  }

  bool HasHitEveryPhase() const {
    return std::ranges::all_of(hits_, [](auto side) { return std::ranges::min(side) > 0; });
  }

  void Report() const {
    for (size_t side = 0; side < kSides.size(); ++side) {
      std::cout << kSides[side] << " killed while";
      for (uint8_t phase = 0; phase < kPhases; ++phase)
        std::cout << ' ' << kPhaseNames[phase] << ' ' << hits_[side][phase];
      std::cout << '\n';
    }
    std::cout << "the slowest survivor ended after " << longest_survival_.count() << " s\n";
  }

 private:
  std::vector<const char*> Command(size_t side) {
    return {urxe_, "run",   "--provider", random_() % 2 == 0 ? "urxe" : "rxe",
            "--",  victim_, kSides[side]};
  }

  const char* urxe_;
  const char* victim_;
  std::mt19937_64 random_;
  BySideAndPhase<Seconds> durations_{};
  BySideAndPhase<int> hits_{};
  Seconds longest_survival_{};
};

}  // namespace
}  // namespace urxe::test

int main(int /*argc*/, char** argv) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  urxe::test::Killer killer(argv[1], argv[2], std::stoull(argv[3]));
  int kills = 0;
  try {
    killer.Rehearse();
    while (kills < std::stoi(argv[4]) || !killer.HasHitEveryPhase()) {
      // Within a series, a pair may meet the broker of the one before, and needs its CM port at
      // once.
      const int end = kills + urxe::test::kSeries;
      while (kills < end) kills += killer.Strike() ? 1 : 0;
      urxe::test::RequireNothingLeft();
    }
  } catch (const std::exception& error) {
    std::cerr << "after " << kills << " kills: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
  killer.Report();
}
