#include "tools/lib/launch/nested_runs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace urxe::launch {
namespace {

namespace fs = std::filesystem;

// A list of rosters, joined by ':', which no run's directory has in its path.
constexpr const char* kRostersVariable = "URXE_WATCHED";

std::string RosterOf(const run::RunDirectory& watched) { return watched.path + "/nested"; }

std::string Rosters() {
  const char* rosters = std::getenv(kRostersVariable);
  return rosters != nullptr ? rosters : "";
}

}  // namespace

Result<> Recruit(const run::RunDirectory& watched) {
  const std::string roster = RosterOf(watched);
  if (mkdir(roster.c_str(), 0700) != 0) return Cannot("create " + roster);
  setenv(kRostersVariable, (roster + ':' + Rosters()).c_str(), 1);
  return {};
}

void Enlist(const run::RunDirectory& run) {
  std::istringstream rosters(Rosters());
  std::error_code ignored;  // The watcher may be gone, or be another user.
  for (std::string roster; std::getline(rosters, roster, ':');)
    fs::create_hard_link(run.StateFile(), roster / fs::path(run.path).filename(), ignored);
}

std::vector<Mapping> Enlisted(const run::RunDirectory& watched) {
  std::vector<Mapping> states;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(RosterOf(watched), ignored)) {
    const Fd file(open(entry.path().c_str(), O_RDWR | O_CLOEXEC));
    if (!file || entry.file_size(ignored) != sizeof(run::RunState)) continue;
    if (auto state = Mapping::Shared(*file, 0, sizeof(run::RunState)))
      states.push_back(std::move(*state));
  }
  return states;
}

}  // namespace urxe::launch
