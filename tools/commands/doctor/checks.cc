#include "tools/commands/doctor/checks.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "emulator/kernel/emulator_api.h"
#include "provider/release.h"
#include "tools/lib/launch/fabric_choice.h"
#include "tools/lib/launch/run.h"

namespace urxe::doctor {
namespace {

constexpr int kAmpleBuffer = 4 << 20;
constexpr int kDemoSeconds = 60;

Finding Ok(std::string fact) { return {Verdict::kOk, std::move(fact)}; }

std::optional<int> OptionOf(const Fd& socket, int level, int option) {
  int value = 0;
  socklen_t size = sizeof(value);
  if (getsockopt(*socket, level, option, &value, &size) != 0) return std::nullopt;
  return value;
}

// Returns the wait status.
Result<int> RunDemo(const std::string& netdev, const Fd& output) {
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) return Cannot("start a process");
  if (child == 0) {
    dup2(*output, STDOUT_FILENO);
    dup2(*output, STDERR_FILENO);
    unsetenv(kernel::kRunVariable);  // An outer run's profile and faults are not the machine's.
    alarm(kDemoSeconds);
    _exit(launch::Run({.netdev = netdev, .isolate = true, .explain = true},
                      {launch::Installation::Here().Demo()}));
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return Cannot("wait for the demo");
  return status;
}

std::optional<std::string> FirstComplaint(const Fd& output) {
  constexpr std::string_view kOurs = "urxe: ";
  std::string text(64 << 10, '\0');
  text.resize(std::max<ssize_t>(pread(*output, text.data(), text.size(), 0), 0));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kOurs)) return line.substr(kOurs.size());
  }
  return std::nullopt;
}

}  // namespace

Finding Failure(const Refusal& refusal, const std::string& remedy) {
  const size_t split = refusal.cause.rfind("; ");
  if (split == std::string::npos) return {Verdict::kFailed, refusal.cause, remedy};
  return {Verdict::kFailed, refusal.cause.substr(0, split), refusal.cause.substr(split + 2)};
}

Finding CheckEnvironment() {
  const char* directory = std::getenv(kernel::kRunVariable);
  if (directory == nullptr || *directory == '\0') return Ok("outside a run");
  if (!launch::OuterRun()) {
    return {Verdict::kFailed,
            fmt::format("the run in {:?} has ended, or is another user's or version's", directory),
            "run `urxe env` again, with an --owner that outlasts the programs"};
  }
  const char* preloads = std::getenv("LD_PRELOAD");
  if (preloads == nullptr || std::strstr(preloads, launch::Installation::kPreload) == nullptr ||
      std::getenv("RDMAV_DRIVERS") == nullptr) {
    return {Verdict::kFailed, "inside a run, but without its LD_PRELOAD or RDMAV_DRIVERS",
            "pass on every variable that `urxe env` prints"};
  }
  return Ok("inside a run");
}

Finding CheckLibibverbs() {
  void* library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return {Verdict::kFailed, dlerror(),
            "install libibverbs, which on Debian comes with ibverbs-providers"};
  }
  return CheckRelease(provider::ReleaseOf(library), "");
}

Finding CheckRelease(std::optional<int> release, const std::string& subject) {
  if (provider::IsKnown(release))
    return Ok(subject +
              (release ? fmt::format("of rdma-core {}", *release) : "of an unnamed release"));
  return {Verdict::kWarning,
          fmt::format("{}of rdma-core {}, so runs fall back to the stock rxe provider", subject,
                      *release),
          fmt::format("for our provider, use one from {} to {}, as through LD_LIBRARY_PATH",
                      provider::kOldestRelease, provider::kNewestRelease)};
}

Finding CheckInterface(const Result<link::Interface>& interface) {
  if (!interface) return Failure(interface.error());
  const std::string& name = interface->name;
  if (!interface->carrier) {
    return {Verdict::kFailed, fmt::format("{} has no carrier, so the port is down", name),
            "connect it, or choose another with --netdev"};
  }
  return Ok(fmt::format("{}, with GID {} and MTU {}", name, interface->addresses.front().Text(),
                        interface->mtu));
}

Finding CheckUdpPort(const std::string& netdev, std::optional<uint16_t> udp_port) {
  const std::optional<fabric::FabricId> outer = launch::OuterFabric();
  fabric::FabricId place{netdev};
  const auto joined = launch::JoinFabric({.port = udp_port}, place, launch::Installation::Here());
  if (!joined) return Failure(joined.error(), "install urxe again if a file of it is missing");
  if (udp_port || outer || joined->Port() == wire::kRoceV2Port)
    return Ok(fmt::format("UDP port {} is free, or your fabric's", joined->Port()));
  return {Verdict::kWarning,
          fmt::format("UDP port {} is or was in use, so runs on {} take {}", wire::kRoceV2Port,
                      netdev, joined->Port()),
          "if a peer needs that port, end what `ss -uap` shows on it, or unload rdma_rxe"};
}

Finding CheckOffloads(const Fd& socket) {
  const bool segments = OptionOf(socket, IPPROTO_UDP, UDP_SEGMENT).has_value();
  // Linux has been able to set it for longer than to read it.
  const int on = 1;
  const bool joins = setsockopt(*socket, IPPROTO_UDP, UDP_GRO, &on, sizeof(on)) == 0;
  if (segments && joins) return Ok("UDP_SEGMENT and UDP_GRO");
  return {
      Verdict::kWarning,
      fmt::format("no {}, so large messages are slower", segments ? "UDP_GRO"
                                                         : joins  ? "UDP_SEGMENT"
                                                                  : "UDP_SEGMENT and no UDP_GRO"),
      "for speed, use a kernel or a sandbox that allows both socket options"};
}

Finding CheckBuffers(const Fd& socket) {
  // The kernel reports twice what it has granted.
  const int receive = OptionOf(socket, SOL_SOCKET, SO_RCVBUF).value_or(0) / 2;
  const int send = OptionOf(socket, SOL_SOCKET, SO_SNDBUF).value_or(0) / 2;
  const std::string sizes =
      fmt::format("{} KiB to receive and {} KiB to send", receive >> 10, send >> 10);
  if (std::min(receive, send) >= kAmpleBuffer) return Ok(sizes);
  return {Verdict::kWarning, sizes + ", so UD and UC lose packets sooner in a burst",
          fmt::format("on the host, `sysctl -w net.core.rmem_max={0} net.core.wmem_max={0}`",
                      kAmpleBuffer)};
}

Finding CheckDevice(const std::string& netdev) {
  const Fd output(memfd_create("output", MFD_CLOEXEC));
  const Result<int> status = output ? RunDemo(netdev, output) : Cannot("create a memfd");
  if (!status) return Failure(status.error(), "lift the limit or the filter that forbids it");
  if (*status == 0) return Ok("two processes have exchanged WRITE and FLUSH");
  const std::string end = WIFSIGNALED(*status)
                              ? fmt::format("the demo died: {}", strsignal(WTERMSIG(*status)))
                              : fmt::format("the demo ended with status {}", WEXITSTATUS(*status));
  return Failure({EIO, FirstComplaint(output).value_or(end)},
                 fmt::format("install urxe again if a file of it is missing, and let UDP pass on "
                             "{}. `urxe demo` shows more",
                             netdev));
}

}  // namespace urxe::doctor
