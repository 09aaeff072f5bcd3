#include "tools/commands/cluster/command.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include <CLI/CLI.hpp>

#include "emulator/fabric/protocol.h"
#include "emulator/fabric/qp_directory.h"
#include "emulator/kernel/sysfs/files.h"
#include "emulator/os/privilege.h"
#include "tools/commands/cluster/description.h"
#include "tools/commands/cluster/host.h"
#include "tools/commands/cluster/mounts.h"
#include "tools/commands/cluster/network.h"
#include "tools/commands/cluster/session.h"
#include "tools/lib/launch/fault_spec.h"
#include "tools/lib/launch/run.h"

namespace urxe::cluster {
namespace {

// "mlx5_0" is followed by "mlx5_1".
std::string NthName(const std::string& first, unsigned index) {
  if (index == 0) return first;
  const size_t digits = first.find_last_not_of("0123456789") + 1;
  return fmt::format("{}{}", first.substr(0, digits),
                     std::strtoull(first.c_str() + digits, nullptr, 10) + index);
}

Result<std::vector<HostGroup>> GroupsFromOptions(const Options& options) {
  auto chosen = launch::ChooseDevices(options.run, "");
  if (!chosen) return Pass(chosen);
  launch::Machine machine;
  Result<> added;
  for (unsigned i = 0; added && i < options.nics.value_or(1); ++i)
    added = machine.Add({NthName(options.run.name, i), chosen->devices.front().profile});
  for (const launch::DeviceChoice& device : std::span(chosen->devices).subspan(1)) {
    if (!device.netdevs.front().empty())
      return Refuse(EINVAL, "a cluster makes its own interfaces; give {} none", device.name);
    if (added) added = machine.Add(device);
  }
  return added.map([&] { return std::vector{HostGroup{machine, 2}}; });
}

Result<std::vector<launch::Machine>> PlanHosts(const Options& options) {
  auto groups =
      options.nodes ? LoadDescription(*options.nodes, options.run) : GroupsFromOptions(options);
  if (!groups) return Pass(groups);
  if (options.hosts && groups->size() > 1)
    return Refuse(EINVAL, "{:?} has several kinds of host; give their counts there, not --hosts",
                  *options.nodes);
  std::vector<launch::Machine> machines;
  for (HostGroup& group : *groups) {
    NameInterfaces(group.machine);
    const unsigned count = options.hosts.value_or(group.count);
    for (unsigned i = 1; i <= count; ++i) {
      std::string name = group.machine.name + (count > 1 ? std::to_string(i) : "");
      if (group.machine.name.empty()) name = fmt::format("host{}", machines.size() + 1);
      if (std::ranges::count(machines, name, &launch::Machine::name) != 0)
        return Refuse(EINVAL, "{}:{}: two hosts are named {}", options.nodes.value_or(""),
                      group.line, name);
      machines.emplace_back(group.machine).name = name;
    }
  }
  return machines;
}

// So that launchers find the other hosts, and MPI takes RDMA. What the user has set stands.
Result<> SetLauncherEnvironment(const run::RunDirectory& directory) {
  const std::string programs = directory.path + "/bin";
  const std::string self = std::filesystem::canonical("/proc/self/exe");
  const char* path = std::getenv("PATH");
  setenv("PATH", fmt::format("{}:{}", programs, path != nullptr ? path : "/bin:/usr/bin").c_str(),
         1);
  setenv(kClusterVariable, directory.path.c_str(), 1);
  // Open MPI would take UCX only for Mellanox's own provider, and in Debian not at all.
  setenv("OMPI_MCA_pml", "ucx", 0);
  setenv("OMPI_MCA_pml_ucx_devices", "any", 0);
  // The hosts share their CPUs, and each would bind its first rank to the same one.
  setenv("OMPI_MCA_hwloc_base_binding_policy", "none", 0);
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
  return kernel::WriteLink(programs + "/urxe", self).and_then([&] {
    return kernel::WriteLink(programs + "/ssh", self);
  });
}

Result<> ShareQpDirectory(const run::RunDirectory& directory) {
  if (access(directory.FindingLog().c_str(), F_OK) != 0) return {};
  const Fd file(open(directory.QpDirectory().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  return file ? Resize(*file, sizeof(fabric::QpDirectory)) : Cannot("write " + directory.path);
}

// The hosts last for as long as `lines` stay open.
Result<> Boot(const Cluster& cluster, std::vector<Fd>& lines) {
  size_t subnets = 0;
  for (const launch::Machine& machine : cluster.machines)
    subnets = std::max(subnets, PortsOf(machine));
  if (auto entered = urxe::EnterNamespaces(CLONE_NEWNET); !entered)
    return Forbidden(entered.error());
  if (auto made = MakeBridges(subnets); !made) return made;
  // The inits are then this process's to wait for.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (size_t index = 0; index < cluster.machines.size(); ++index) {
    auto pair = fabric::OpenSocketPair(SOCK_CLOEXEC);
    if (!pair) return Pass(pair);
    lines.push_back(std::move(pair->front()));
    const pid_t child = fork();
    if (child < 0) return Cannot("start a host");
    if (child > 0) continue;
    lines.clear();
    BootHost(cluster, index, pair->back());
  }
  for (const Fd& line : lines) {
    std::array<char, 4096> answer{};
    if (TEMP_FAILURE_RETRY(recv(*line, answer.data(), answer.size() - 1, 0)) <= 0)
      return Refuse(ECHILD, "a host was killed as it started");
    if (answer.front() != '\0') return Refuse(EIO, "{}", answer.data());
  }
  return {};
}

// Returns the command's wait status.
Result<int> RunOnFirst(const Cluster& cluster, const Fd& line) {
  auto pair = fabric::OpenSocketPair(SOCK_CLOEXEC);
  if (!pair) return Pass(pair);
  fabric::SendWithFd(*line, std::array<std::byte, 1>{}, *std::exchange(pair->back(), Fd()));
  if (const std::optional<int> status = AwaitSession(pair->front(), /*shares_terminal=*/true))
    return *status;
  return Refuse(ECHILD, "{} has died, and the command with it", cluster.machines.front().name);
}

// A shell in the cluster takes the terminal, and cannot name the group to give it back to.
class Foreground {
 public:
  Foreground() = default;
  Foreground(const Foreground&) = delete;
  ~Foreground() {
    signal(SIGTTOU, SIG_IGN);
    const pid_t now = tcgetpgrp(*terminal_);
    if (before_ == getpgrp() && now != before_ && kill(-now, 0) != 0)
      tcsetpgrp(*terminal_, before_);
  }

 private:
  Fd terminal_{open("/dev/tty", O_RDONLY | O_CLOEXEC)};
  pid_t before_ = tcgetpgrp(*terminal_);
};

Result<int> RunCluster(const Options& options, const std::vector<std::string>& command) {
  if (std::getenv(kClusterVariable) != nullptr)
    return Refuse(EINVAL,
                  "a cluster cannot run inside another; `urxe on` reaches this one's hosts");
  auto machines = PlanHosts(options);
  if (!machines) return Pass(machines);
  auto workspace = launch::CreateRun(options.run, machines->size());
  if (!workspace) return Pass(workspace);
  workspace->State().cluster = true;
  std::error_code ignored;
  const Cluster cluster{
      workspace->Directory(),
      workspace->State(),
      *machines,
      options.run.port.value_or(wire::kRoceV2Port),
      command,
      {std::filesystem::current_path(ignored), launch::Installation::Here().libraries,
       std::filesystem::canonical(options.run.pcap.value_or(""), ignored)},
      options.run.mount};
  const Foreground foreground;
  std::vector<Fd> lines;
  Result<int> status =
      workspace->HandOver()
          .and_then([&] { return SetLauncherEnvironment(cluster.directory); })
          .and_then([&] { return ShareQpDirectory(cluster.directory); })
          .and_then([&] { return Boot(cluster, lines); })
          .and_then([&] { return launch::CheckAims(options.run.faults, cluster.state); })
          .and_then([&] { return RunOnFirst(cluster, lines.front()); });
  lines.clear();
  while (wait(nullptr) > 0 || errno == EINTR) {
  }
  return status;
}

}  // namespace

CLI::App* AddCommand(CLI::App& app, Options& options) {
  CLI::App* command = app.add_subcommand(
      "cluster",
      "Run a command on the first of several hosts: urxe cluster [OPTIONS] -- COMMAND...");
  command->add_option("--hosts", options.hosts, "How many hosts (default: 2)")
      ->check(CLI::Range(size_t{1}, run::kMostHosts).description(""))
      ->type_name("N");
  CLI::Option* nics =
      command->add_option("--nics", options.nics, "How many devices each has (default: 1)")
          ->check(CLI::Range(size_t{1}, run::DeviceState::kMostPerHost).description(""))
          ->type_name("N");
  CLI::Option* nodes =
      command
          ->add_option("--nodes", options.nodes, "The hosts from a file, or `gpu` for GPU servers")
          ->type_name("FILE");
  launch::AddRunOptions(*command, options.run);
  nodes->excludes(nics, command->get_option("--add-device"), command->get_option("--name"));
  command->remove_option(command->get_option("--netdev"));
  return command;
}

int Run(const Options& options, const std::vector<std::string>& command) {
  const Result<int> status = RunCluster(options, command);
  if (!status) return launch::Fail(status.error().cause);
  EndAs(*status);
}

}  // namespace urxe::cluster
