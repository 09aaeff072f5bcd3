#include "tools/commands/cluster/host.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "emulator/fabric/broker_client.h"
#include "emulator/fabric/registry.h"
#include "emulator/kernel/sysfs/mount.h"
#include "tools/commands/cluster/mounts.h"
#include "tools/commands/cluster/network.h"
#include "tools/commands/cluster/session.h"
#include "tools/lib/launch/installation.h"
#include "tools/lib/launch/port.h"
#include "tools/lib/launch/run.h"

namespace urxe::cluster {
namespace {

Result<> EnterNamespaces(const Cluster& cluster, size_t index) {
  auto bridges = link::OpenRouteNetlink();
  if (!bridges) return Pass(bridges);
  if (unshare(CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWNS | CLONE_NEWPID) != 0)
    return Forbidden("make a host's namespaces");
  const std::string& name = cluster.machines[index].name;
  struct stat network {};
  if (sethostname(name.data(), name.size()) != 0 || stat("/proc/self/ns/net", &network) != 0)
    return Forbidden("name a host");
  run::HostState& host = cluster.state.Hosts()[index];
  name.copy(host.name.data(), host.name.size() - 1);
  host.index = index;
  host.network = network.st_ino;
  run::HostState::kEveryInterface.copy(host.netdev.data(), host.netdev.size() - 1);
  host.udp_port = cluster.udp_port;
  return PlugIn(bridges->get(), cluster.machines, index);
}

Result<> MakeDirectory(const run::RunDirectory& own, const run::RunDirectory& shared) {
  using Directory = run::RunDirectory;
  std::error_code error;
  std::filesystem::create_directories(own.path, error);
  for (const auto file : {&Directory::StateFile, &Directory::CaptureState, &Directory::FindingLog,
                          &Directory::QpDirectory}) {
    const std::string path = (shared.*file)();
    if (access(path.c_str(), F_OK) == 0 && ::link(path.c_str(), (own.*file)().c_str()) != 0)
      return Cannot("write " + own.path);
  }
  if (symlink("../../lib", (own.path + "/lib").c_str()) != 0) return Cannot("write " + own.path);
  return {};
}

class Init {
 public:
  Init(const Cluster& cluster, size_t index)
      : cluster_(cluster),
        machine_(cluster.machines[index]),
        host_(cluster.state.Hosts()[index]),
        directory_(HostDirectory(cluster.directory.path, machine_.name)) {}

  Result<> Prepare() {
    const fabric::FabricId place{host_.netdev.data(), host_.udp_port};
    const auto keep = [&](Fd opened) { kept_.push_back(std::move(opened)); };
    return MakeDirectory(directory_, cluster_.directory)
        .and_then([&] { return launch::EquipHost(directory_, cluster_.state, host_, machine_); })
        .and_then(
            [&] { return MountHost(directory_, host_, cluster_.machines, cluster_.shared_paths); })
        .and_then([&] {
          return cluster_.mounts_tree ? kernel::MountTree(directory_, host_) : Result<>();
        })
        .and_then([&] { return ListenForSessions(directory_); })
        .map([&](Fd listener) { listener_ = std::move(listener); })
        .and_then(
            [&] { return fabric::BrokerClient::JoinOrCreate(place, directory_.BrokerProgram()); })
        .map([&](fabric::BrokerClient joined) { membership_ = std::move(joined); })
        .and_then([&] { return directory_.OpenState(); })
        .and_then([&](const Fd& state) {
          fcntl(*state, F_SETOWN, getpid());
          return fabric::Publish(place, fabric::RegistryMessage::Kind::kRun, *state);
        })
        .map(keep);
  }

  [[noreturn]] void Serve(const Fd& line) {
    // The kernel then reaps the orphans.
    signal(SIGCHLD, SIG_IGN);
    std::thread([this] {
      launch::FollowHost(directory_, host_, files_, [this] { Die(); });
    }).detach();
    while (true) {
      std::array<pollfd, 2> watched{{{*line, POLLIN}, {*listener_, POLLIN}}};
      poll(watched.data(), watched.size(), -1);
      if (watched[0].revents != 0) {
        std::array<std::byte, 1> word{};
        const Result<Fd> connection = fabric::ReceiveWithFd(*line, word);
        if (!connection) _exit(0);
        Start(*connection, cluster_.command, line);
      }
      if (watched[1].revents != 0) Start(fabric::AcceptSameUser(*listener_), {}, line);
    }
  }

 private:
  void Start(const Fd& connection, const std::vector<std::string>& command, const Fd& line) {
    if (!connection || fork() != 0) return;
    prctl(PR_SET_NAME, "urxe-session");
    signal(SIGCHLD, SIG_DFL);
    close(*line);
    listener_ = Fd();
    ServeSession(connection, directory_, command);
  }

  // As in a power cut: the cables first, so that nothing says goodbye.
  void Die() {
    PullCables(machine_);
    // In its own PID namespace, that is every process of the host but this one.
    kill(-1, SIGKILL);
    host_.orders_shown = host_.orders.load();
    _exit(0);
  }

  const Cluster& cluster_;
  const launch::Machine& machine_;
  run::HostState& host_;
  run::RunDirectory directory_;
  Fd listener_;
  std::optional<fabric::BrokerClient> membership_;
  std::vector<Fd> kept_;
  std::mutex files_;
};

}  // namespace

void BootHost(const Cluster& cluster, size_t index, const Fd& line) {
  const auto check = [&](const Result<>& done) {
    if (done) return;
    const std::string& cause = done.error().cause;
    send(*line, cause.data(), cause.size(), MSG_NOSIGNAL);
    _exit(0);
  };
  check(EnterNamespaces(cluster, index));
  // Only a child is in the new PID namespace.
  const pid_t child = fork();
  if (child < 0) check(Cannot("start a host"));
  if (child > 0) _exit(0);

  prctl(PR_SET_NAME, "urxe-init");
  Init init(cluster, index);
  check(init.Prepare());
  // No cause is as short.
  send(*line, "", 1, MSG_NOSIGNAL);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  init.Serve(line);
}

}  // namespace urxe::cluster
