#include "tools/lib/launch/nested_runs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace urxe::launch {
namespace {

namespace fs = std::filesystem;

// A list of the directories that nested runs register in, joined by ':', which no run's directory
// has in its path.
constexpr const char* kWatchedVariable = "URXE_WATCHED";

std::string NestedDirectoryOf(const run::RunDirectory& watched) { return watched.path + "/nested"; }

std::string NestedDirectories() {
  const char* directories = std::getenv(kWatchedVariable);
  return directories != nullptr ? directories : "";
}

}  // namespace

Result<> Recruit(const run::RunDirectory& watched) {
  const std::string directory = NestedDirectoryOf(watched);
  if (mkdir(directory.c_str(), 0700) != 0) return Cannot("create " + directory);
  setenv(kWatchedVariable, (directory + ':' + NestedDirectories()).c_str(), 1);
  return {};
}

void RegisterNestedRun(const run::RunDirectory& run) {
  std::istringstream directories(NestedDirectories());
  std::error_code ignored;  // The watcher may be gone, or be another user.
  for (std::string directory; std::getline(directories, directory, ':');)
    fs::create_hard_link(run.StateFile(), directory / fs::path(run.path).filename(), ignored);
}

std::vector<Mapping> NestedRuns(const run::RunDirectory& watched) {
  std::vector<Mapping> states;
  std::error_code ignored;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(NestedDirectoryOf(watched), ignored)) {
    const Fd file(open(entry.path().c_str(), O_RDWR | O_CLOEXEC));
    if (auto state = run::MapState(*file)) states.push_back(std::move(*state));
  }
  return states;
}

}  // namespace urxe::launch
