#include "tools/commands/cluster/session.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>

#include "emulator/fabric/protocol.h"
#include "emulator/kernel/emulator_api.h"
#include "tools/lib/launch/run.h"

namespace urxe::cluster {
namespace {

// A request passes the caller's descriptors below this one, each with its number, and then its
// description. That leaves out the run's own.
constexpr int kPassedFds = kernel::kRunLockFd;
constexpr int kDescription = -1;

// What a command inherits from its caller, beside descriptors and strings.
struct Inheritance {
  mode_t umask;
  sigset_t ignored;
  std::array<rlimit, RLIMIT_NLIMITS> limits;
};

sigset_t IgnoredSignals() {
  sigset_t ignored;
  sigemptyset(&ignored);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
      sigaddset(&ignored, number);
  }
  return ignored;
}

// By way of the directory's descriptor, since a socket's path is short.
Result<Fd> OpenSessionSocket(const run::RunDirectory& host, bool listening) {
  const Fd directory(open(host.path.c_str(), O_PATH | O_CLOEXEC));
  Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!directory || !socket) return Cannot("open a socket");
  sockaddr_un address{AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/sessions", *directory);
  const auto* any = reinterpret_cast<const sockaddr*>(&address);
  if (listening ? bind(*socket, any, sizeof(address)) != 0 || listen(*socket, SOMAXCONN) != 0
                : connect(*socket, any, sizeof(address)) != 0)
    return Cannot(listening ? "listen for `urxe on`" : "reach it");
  return socket;
}

// An Inheritance, and strings that end with 0: the directory, the number of words, those, and the
// variables.
Result<Fd> Describe(const std::vector<std::string>& command) {
  Inheritance inherited{umask(0), IgnoredSignals()};
  umask(inherited.umask);
  for (int kind = 0; kind < RLIMIT_NLIMITS; ++kind) getrlimit(kind, &inherited.limits[kind]);
  std::error_code ignored;
  std::string text(reinterpret_cast<const char*>(&inherited), sizeof(inherited));
  text += fmt::format("{1}{0}{2}{0}", '\0', std::filesystem::current_path(ignored).string(),
                      command.size());
  for (const std::string& word : command) text += word + '\0';
  for (char** variable = environ; *variable != nullptr; ++variable) (text += *variable) += '\0';
  Fd file(memfd_create("urxe-session", MFD_CLOEXEC));
  if (!file || write(*file, text.data(), text.size()) != std::ssize(text))
    return Cannot("describe the command");
  return file;
}

struct Request {
  std::vector<std::string> command;
  std::map<int, Fd> descriptors;
  Inheritance inherited;
};

// Gives this process the caller's directory and environment, and its stream for errors.
Result<Request> TakeRequest(const Fd& connection) {
  Request request{};
  for (int number = 0; number != kDescription;) {
    auto received =
        fabric::ReceiveWithFd(*connection, std::as_writable_bytes(std::span(&number, 1)));
    if (!received) return Pass(received);
    request.descriptors[number] = Fd(fcntl(**received, F_DUPFD_CLOEXEC, kPassedFds));
    if (number == STDERR_FILENO) dup2(**received, number);
  }
  std::ifstream text(fmt::format("/proc/self/fd/{}", *request.descriptors[kDescription]));
  request.descriptors.erase(kDescription);
  text.read(reinterpret_cast<char*>(&request.inherited), sizeof(request.inherited));
  const auto next = [&] {
    std::string string;
    std::getline(text, string, '\0');
    return string;
  };
  if (const std::string directory = next(); chdir(directory.c_str()) != 0)
    return Cannot(fmt::format("enter {:?} on that host", directory));
  request.command.resize(std::strtoul(next().c_str(), nullptr, 10));
  for (std::string& word : request.command) word = next();
  clearenv();
  for (std::string variable = next(); text; variable = next()) putenv(strdup(variable.c_str()));
  return request;
}

// In the child that becomes the command.
void Inherit(const Request& request) {
  setpgid(0, 0);
  for (int fd = 0; fd < kPassedFds; ++fd) close(fd);
  for (const auto& [number, fd] : request.descriptors) dup2(*fd, number);
  umask(request.inherited.umask);
  for (int kind = 0; kind < RLIMIT_NLIMITS; ++kind)
    setrlimit(kind, &request.inherited.limits[kind]);
  for (int number = 1; number < NSIG; ++number)
    signal(number, sigismember(&request.inherited.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
}

Fd SignalsAsFile(const sigset_t& signals) {
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC));
}

// Returns whether it was the connection that has something.
bool AwaitEither(const Fd& connection, const Fd& signals, signalfd_siginfo& signal) {
  std::array<pollfd, 2> watched{{{*connection, POLLIN}, {*signals, POLLIN}}};
  TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
  return watched[1].revents == 0 || read(*signals, &signal, sizeof(signal)) != sizeof(signal);
}

std::optional<int> ReceiveNumber(const Fd& connection) {
  int number = 0;
  if (recv(*connection, &number, sizeof(number), 0) != sizeof(number)) return std::nullopt;
  return number;
}

void SendNumber(const Fd& connection, int number) {
  send(*connection, &number, sizeof(number), MSG_NOSIGNAL);
}

}  // namespace

run::RunDirectory HostDirectory(const std::string& cluster, std::string_view host) {
  return {fmt::format("{}/hosts/{}", cluster, host)};
}

Result<Fd> ListenForSessions(const run::RunDirectory& host) {
  return OpenSessionSocket(host, /*listening=*/true);
}

Result<Fd> RequestSession(const run::RunDirectory& host, const std::vector<std::string>& command,
                          bool streams_only) {
  std::vector<int> passed;
  for (int fd = 0; fd < (streams_only ? STDERR_FILENO + 1 : kPassedFds); ++fd) {
    if (fcntl(fd, F_GETFD) == 0) passed.push_back(fd);
  }
  auto description = Describe(command);
  if (!description) return description;
  auto connection = OpenSessionSocket(host, /*listening=*/false);
  if (!connection) return connection;
  passed.push_back(kDescription);
  for (const int& number : passed) {
    if (!fabric::SendWithFd(**connection, std::as_bytes(std::span(&number, 1)),
                            number == kDescription ? **description : number))
      return Cannot("reach it");
  }
  return connection;
}

std::optional<int> AwaitSession(const Fd& connection, bool shares_terminal) {
  sigset_t passed;
  sigfillset(&passed);
  for (const int own : {SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&passed, own);
  const Fd signals = SignalsAsFile(passed);
  for (signalfd_siginfo signal{}; !AwaitEither(connection, signals, signal);) {
    // A terminal signals a whole group, which a negative number stands for.
    const int number = static_cast<int>(signal.ssi_signo);
    if (signal.ssi_code != SI_KERNEL) SendNumber(connection, number);
    if (signal.ssi_code == SI_KERNEL && !shares_terminal) SendNumber(connection, -number);
  }
  return ReceiveNumber(connection);
}

void EndAs(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int number = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  raise(number);
  _exit(128 + number);
}

void ServeSession(const Fd& connection, const run::RunDirectory& host,
                  std::vector<std::string> command) {
  const bool requested = command.empty();
  Result<Request> request;
  if (requested) {
    setsid();
    request = TakeRequest(connection);
    if (!request) {
      SendNumber(connection, W_EXITCODE(launch::Fail(request.error().cause), 0));
      _exit(0);
    }
    command = std::move(request->command);
  }
  setenv(kernel::kRunVariable, host.path.c_str(), 1);
  if (std::getenv("HOSTNAME") != nullptr)
    setenv("HOSTNAME", std::filesystem::path(host.path).filename().c_str(), 1);
  const pid_t child = fork();
  if (child == 0) {
    if (requested) Inherit(*request);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    _exit(launch::Exec(std::move(command)));
  }
  if (child < 0) _exit(launch::Fail(Cannot("start a process").value().cause));
  if (requested) setpgid(child, child);
  // Whoever reads the other end of a stream waits for its last close.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) close(stream);
  request->descriptors.clear();

  sigset_t ended;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  const Fd signals = SignalsAsFile(ended);
  int status = 0;
  for (signalfd_siginfo signal{}; waitpid(child, &status, WNOHANG) == 0;) {
    if (!AwaitEither(connection, signals, signal)) continue;
    const std::optional<int> number = ReceiveNumber(connection);
    const bool whole_group = requested && number.value_or(-1) < 0;
    kill(whole_group ? -child : child, std::abs(number.value_or(SIGKILL)));
    if (!number) _exit(0);
  }
  SendNumber(connection, status);
  _exit(0);
}

}  // namespace urxe::cluster
