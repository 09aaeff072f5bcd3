#include "tools/lib/check/symbols.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "emulator/os/fd.h"
#include "tools/lib/launch/installation.h"

namespace urxe::check {
namespace {

// As symbolize.cc prints it, or anything else if that has failed.
nlohmann::json Symbolize(const std::string& module, const std::vector<uint64_t>& offsets) {
  std::vector<std::string> words = {launch::Installation::Here().Symbolizer(), module};
  for (const uint64_t offset : offsets) words.push_back(std::to_string(offset));
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const Fd output(memfd_create("symbols", MFD_CLOEXEC));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, *output, STDOUT_FILENO);
  pid_t child = 0;
  // With no environment, libdw asks no debuginfod server.
  if (posix_spawn(&child, arguments[0], &files, nullptr, arguments.data(), &arguments.back()) == 0)
    waitpid(child, nullptr, 0);
  posix_spawn_file_actions_destroy(&files);
  return nlohmann::json::parse(std::ifstream("/proc/self/fd/" + std::to_string(*output)), nullptr,
                               /*allow_exceptions=*/false);
}

}  // namespace

void Symbols::Resolve(const std::set<Address>& addresses) {
  std::map<std::string, std::vector<uint64_t>> unknown;
  for (const auto& [module, offset] : addresses) {
    if (At({module, offset}).empty()) unknown[module].push_back(offset);
  }
  for (const auto& [module, offsets] : unknown) {
    const nlohmann::json answer = module.empty() ? nlohmann::json() : Symbolize(module, offsets);
    for (size_t i = 0; i < offsets.size(); ++i) {
      std::vector<SourceFrame>& frames = frames_[{module, offsets[i]}];
      if (answer.is_array() && i < answer.size()) {
        for (const nlohmann::json& frame : answer[i])
          frames.push_back({frame["function"], frame["file"], frame["line"], module, offsets[i]});
      }
      if (frames.empty()) frames.push_back({.module = module, .offset = offsets[i]});
    }
  }
}

}  // namespace urxe::check
