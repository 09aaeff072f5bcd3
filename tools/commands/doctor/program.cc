#include "tools/commands/doctor/program.h"

#include <cstdio>
#include <filesystem>
#include <memory>

#include "emulator/kernel/reach.h"
#include "emulator/kernel/sysfs/mount.h"
#include "provider/release.h"
#include "tools/lib/launch/preloading.h"
#include "tools/lib/text/quoting.h"

namespace urxe::doctor {
namespace {

// By name, the paths of the libraries that it starts with. One that is missing has none.
std::vector<std::pair<std::string, std::string>> LibrariesOf(const std::string& program) {
  std::vector<std::pair<std::string, std::string>> libraries;
  // A link would change what $ORIGIN stands for.
  const std::string command =
      "ldd " + text::ShellQuoted(std::filesystem::canonical(program).string()) + " 2>/dev/null";
  const std::unique_ptr<FILE, int (*)(FILE*)> listing(popen(command.c_str(), "r"), pclose);
  std::array<char, 2 * PATH_MAX> text{};
  while (listing && std::fgets(text.data(), text.size(), listing.get()) != nullptr) {
    const std::string line = text.data();
    const size_t arrow = line.find(" => ");
    if (arrow == std::string::npos) continue;
    const size_t end = line.rfind(" (0x");
    libraries.emplace_back(line.substr(1, arrow - 1),
                           end == std::string::npos ? "" : line.substr(arrow + 4, end - arrow - 4));
  }
  return libraries;
}

Finding CheckSysfsOfGo(const std::string& path) {
  const Result<> mountable = kernel::CheckMountable();
  if (mountable)
    return {Verdict::kOk,
            fmt::format("{:?} is in Go, and gets a mount namespace with the device in /sys", path)};
  return {Verdict::kWarning,
          fmt::format("{:?} is in Go, and finds the device only through libibverbs: {}", path,
                      mountable.error().cause),
          "if it reads /sys itself, allow user namespaces; `urxe run --mount -- true` says how"};
}

}  // namespace

Diagnosis ExamineProgram(const std::string& name) {
  const std::optional<std::string> path = launch::FindProgram(name);
  if (!path) {
    return {{{Verdict::kFailed, fmt::format("{:?} is not found, or is no executable file", name),
              "install it, or give its path"}}};
  }
  if (const Result<> preloadable = launch::CheckPreloadable(*path); !preloadable)
    return {{Failure(preloadable.error())}};

  Diagnosis diagnosis{{{Verdict::kOk, fmt::format("{:?} gets the device", *path)}}};
  for (const auto& [library, place] : LibrariesOf(*path)) {
    if (place.empty()) {
      return {{{Verdict::kFailed, fmt::format("{:?} needs {}, which is not found", *path, library),
                "install it, or set LD_LIBRARY_PATH"}}};
    }
    if (!library.starts_with("libibverbs")) continue;
    diagnosis.links_verbs = true;
    diagnosis.findings.push_back(
        CheckRelease(provider::ReleaseOf(place.c_str()), fmt::format("it loads {:?}, ", place)));
  }
  const kernel::ProgramTraits traits = kernel::TraitsOfFile(path->c_str());
  if (traits.is_go && (traits.has_verbs || traits.reads_sysfs))
    diagnosis.findings.push_back(CheckSysfsOfGo(*path));
  return diagnosis;
}

}  // namespace urxe::doctor
