#include "tools/lib/launch/run.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "emulator/check/finding_log.h"
#include "emulator/fabric/registry.h"
#include "emulator/kernel/emulator_api.h"
#include "emulator/kernel/reach.h"
#include "emulator/kernel/sysfs/mount.h"
#include "emulator/kernel/sysfs/sysfs.h"
#include "emulator/link/capture.h"
#include "emulator/os/entropy.h"
#include "tools/lib/launch/fabric_choice.h"
#include "tools/lib/launch/fault_spec.h"
#include "tools/lib/launch/nested_runs.h"
#include "tools/lib/launch/pci.h"
#include "tools/lib/launch/preloading.h"

namespace urxe::launch {
namespace {

// The statuses that shells give.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// Puts the item first in a list, once. What the user has there follows, and so can override it.
void Prepend(const char* variable, const std::string& item, char separator) {
  const char* value = std::getenv(variable);
  const std::string rest = value != nullptr ? value : "";
  if (rest.find(item) != std::string::npos) return;
  setenv(variable, (rest.empty() ? item : item + separator + rest).c_str(), 1);
}

Result<> SetFaults(const RunOptions& options, run::RunState& run) {
  auto faults = ParseFaults(options.faults);
  if (!faults) return Pass(faults);
  std::optional<uint64_t> seed = options.seed;
  if (const std::optional<Outer> outer = OuterRun(); outer && faults->empty()) {
    const run::Faults& inherited = outer->state.faults;
    for (const run::Faults::Score& score : inherited.Scores()) faults->push_back(score.fault);
    seed = seed.value_or(inherited.Seed());
  } else {
    seed = ChooseSeed(seed, *faults);
  }
  return CheckProviderFor(*faults, run.provider).map([&] { run.faults.Set(*faults, *seed); });
}

bool WantsShm(const RunOptions& options) {
  if (options.link) return options.link == "shm";
  const std::optional<Outer> outer = OuterRun();
  return outer && outer->state.shm_link;
}

// Returns a descriptor for the janitor to hold, if the capture is this run's own.
Result<Fd> StartCapture(const RunOptions& options, const run::RunDirectory& directory) {
  if (options.pcap) return link::Capture::Create(*options.pcap, directory.CaptureState());
  // There is mostly none to join.
  if (const char* outer = std::getenv(kernel::kRunVariable))
    std::ignore =
        ::link(run::RunDirectory{outer}.CaptureState().c_str(), directory.CaptureState().c_str());
  return Fd();
}

// Returns whether the run is checked. A nested run shares the log of the one around it.
Result<bool> StartChecking(const RunOptions& options, const run::RunDirectory& directory) {
  const std::string path = directory.FindingLog();
  if (const char* outer = std::getenv(kernel::kRunVariable); outer != nullptr && !options.check) {
    const std::string shared = run::RunDirectory{outer}.FindingLog();
    // The two directories may be on different file systems.
    return access(shared.c_str(), R_OK | W_OK) == 0 && (::link(shared.c_str(), path.c_str()) == 0 ||
                                                        symlink(shared.c_str(), path.c_str()) == 0);
  }
  if (!options.check.value_or(false)) return false;
  const Fd log(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!log) return Cannot("create " + path);
  if (auto sized = Resize(*log, sizeof(check::FindingLog)); !sized) return Pass(sized);
  if (auto reserved = Reserve(*log, 0, sizeof(check::FindingLog)); !reserved) return Pass(reserved);
  const uint32_t id = Entropy()();
  if (pwrite(*log, &id, sizeof(id), offsetof(check::FindingLog, id)) < 0)
    return Cannot("write " + path);
  return true;
}

void SetEnvironment(const RunOptions& options, const Installation& installation,
                    const Workspace& workspace, bool checked) {
  const std::string& directory = workspace.Directory().path;
  setenv(kernel::kRunVariable, directory.c_str(), 1);
  // Unless it cannot stand in the list, the path that lasts longer than the run.
  const bool listable = installation.libraries.string().find_first_of(" :") == std::string::npos;
  const std::filesystem::path libraries =
      listable ? installation.libraries : std::filesystem::path(directory) / "lib";
  const auto preload = [&](const char* name) {
    const char* preloads = std::getenv("LD_PRELOAD");
    if (preloads == nullptr || std::strstr(preloads, name) == nullptr)
      Prepend("LD_PRELOAD", libraries / name, ':');
  };
  if (checked) preload(Installation::kCheckPreload);
  preload(Installation::kPreload);
  setenv("RDMAV_DRIVERS",
         (options.provider == "urxe" ? workspace.ProviderStem() : options.provider).c_str(), 1);
  unsetenv("SYSFS_PATH");
  // ASan objects to an earlier library. valgrind's usual scheduler lets a spinning thread starve
  // the engine's.
  Prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
  Prepend("VALGRIND_OPTS", "--fair-sched=try", ' ');
  // Only valgrind knows what it has found in the memory that the checker marks.
  if (checked) Prepend("VALGRIND_OPTS", "--error-exitcode=1", ' ');
  Prepend("VALGRIND_OPTS", "--suppressions=" + (libraries / "valgrind.supp").string(), ' ');
}

}  // namespace

Result<Workspace> CreateRun(const RunOptions& options, uint32_t hosts) {
  const Installation installation = Installation::Here();
  auto workspace = Workspace::Create(installation, options.owner.value_or(getpid()), hosts);
  if (!workspace) return workspace;
  workspace->State().explain = options.explain;
  workspace->State().provider = static_cast<run::Provider>(
      std::ranges::find(run::kProviderNames, options.provider) - run::kProviderNames.begin());
  workspace->State().shm_link = WantsShm(options);
  rlimit memlock{};
  getrlimit(RLIMIT_MEMLOCK, &memlock);
  workspace->State().memlock_limit = memlock.rlim_cur;
  workspace->State().id = uint64_t{Entropy()()} << 32 | getpid();
  const Result<Fd> capture = StartCapture(options, workspace->Directory());
  if (!capture) return tl::unexpected(capture.error());
  workspace->KeepOpen(*capture);
  if (auto set = SetFaults(options, workspace->State()); !set) return Pass(set);
  RegisterNestedRun(workspace->Directory());
  Result<bool> checked = StartChecking(options, workspace->Directory());
  if (!checked) return Pass(checked);
  SetEnvironment(options, installation, *workspace, *checked);
  return workspace;
}

Result<> EquipHost(const run::RunDirectory& directory, const run::RunState& run,
                   run::HostState& host, const Machine& machine) {
  setenv("URXE_PORT", std::to_string(host.udp_port).c_str(), 1);
  const auto offset_of = [&](const void* part) {
    return static_cast<const char*>(part) - reinterpret_cast<const char*>(&run);
  };
  const size_t size = offset_of(host.devices.data() + machine.devices.size()) - offset_of(&host);
  return directory.OpenState()
      .and_then([&](const Fd& state) { return Reserve(*state, offset_of(&host), size); })
      .and_then([&] { return Populate(host, machine, run.provider); })
      .and_then([&] { return kernel::WriteFile(directory.Ledger(), "", 0600); })
      .and_then([&] { return WritePci(directory, host, machine, run.cluster); })
      .and_then([&] { return kernel::WriteSysfs(directory, host, run.explain); });
}

Result<> Prepare(const RunOptions& options) {
  auto machine = ChooseDevices(options, options.netdev.value_or(DefaultInterface()));
  if (!machine) return Pass(machine);
  fabric::FabricId place{FabricInterface(*machine)};
  auto membership = JoinFabric(options, place, Installation::Here());
  if (!membership) return Pass(membership);

  auto workspace = CreateRun(options, 1);
  if (!workspace) return Pass(workspace);
  run::RunState& state = workspace->State();
  run::HostState& host = state.first_host;
  place.netdev.copy(host.netdev.data(), host.netdev.size() - 1);
  host.udp_port = place.port;
  if (auto equipped = EquipHost(workspace->Directory(), state, host, *machine); !equipped)
    return equipped;
  if (auto aimed = CheckAims(options.faults, state); !aimed) return aimed;
  // Without it, only `rdma statistic` and `urxe ctl` would miss the run.
  const Result<Fd> published = workspace->Directory().OpenState().and_then([&](const Fd& file) {
    // A reader then learns the command's process id as its own namespace has it.
    fcntl(*file, F_SETOWN, options.owner.value_or(getpid()));
    return fabric::Publish(place, fabric::RegistryMessage::Kind::kRun, *file);
  });
  if (published) workspace->KeepOpen(*published);
  if (options.mount) {
    if (auto mounted = kernel::MountTree(workspace->Directory(), host); !mounted)
      return tl::unexpected(kernel::WithRemedy("--mount", mounted.error()));
  }
  return workspace->HandOver();
}

int Exec(std::vector<std::string> command) {
  if (const std::optional<std::string> program = FindProgram(command[0])) {
    if (const Result<> preloadable = CheckPreloadable(*program); !preloadable) {
      const bool hopeless = preloadable.error().error == ENOENT;
      fmt::print(stderr, "urxe: {}{}\n", hopeless ? "" : "warning: ", preloadable.error().cause);
      if (hopeless) return kNotFound;
    }
    // A dynamic program does this for itself.
    const kernel::ProgramTraits traits = kernel::TraitsOfFile(program->c_str());
    if (std::optional<Outer> run =
            traits.is_static && traits.reads_sysfs ? OuterRun() : std::nullopt)
      kernel::MountTree({std::getenv(kernel::kRunVariable)}, run->host);
  }
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());

  const int error = errno;
  if (error == ENOENT) {
    fmt::print(stderr, "urxe: command {:?} not found; install it, or give its path\n", command[0]);
    return kNotFound;
  }
  fmt::print(stderr, "urxe: cannot run {:?}: {}; check that it is an executable program\n",
             command[0], std::strerror(error));
  return kCannotExecute;
}

int Run(const RunOptions& options, std::vector<std::string> command) {
  const Result<> prepared = Prepare(options);
  return prepared ? Exec(std::move(command)) : Fail(prepared.error().cause);
}

int Fail(std::string_view message) {
  fmt::print(stderr, "urxe: {}\n", message);
  return kFailed;
}

}  // namespace urxe::launch
