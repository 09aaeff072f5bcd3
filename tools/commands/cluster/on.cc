#include "tools/commands/cluster/on.h"

#include <fcntl.h>
#include <netdb.h>

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include "tools/commands/cluster/session.h"
#include "tools/lib/launch/preloading.h"
#include "tools/lib/launch/run.h"

namespace urxe::cluster {
namespace {

// As ssh gives for its own failures.
constexpr int kSshFailed = 255;

// Returns the words after the options. Of those, only -n means something here.
std::span<char* const> SkipOptions(std::span<char* const> words) {
  constexpr std::string_view kWithValue = "BbcDEeFIiJLlmOopQRSWw";
  while (!words.empty() && words.front()[0] == '-') {
    const std::string_view option = words.front();
    words = words.subspan(1);
    if (option == "--") break;
    const size_t valued = option.find_first_of(kWithValue);
    if (option.find('n') < valued) dup2(*Fd(open("/dev/null", O_RDONLY)), STDIN_FILENO);
    if (valued == option.size() - 1 && !words.empty()) words = words.subspan(1);
  }
  return words;
}

// By any of its names or addresses.
Result<const run::HostState*> FindHost(run::RunState& state, std::string name) {
  name.erase(0, name.rfind('@') + 1);
  const addrinfo wanted{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &wanted, &found) == 0) {
    const auto address =
        wire::Address::FromV4(&reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr);
    freeaddrinfo(found);
    if (const auto port = state.Find(address)) return &port->host;
    if (address.IsLoopback() && state.Here() != nullptr) return state.Here();
  }
  std::vector<std::string_view> names;
  for (const run::HostState& host : state.Hosts()) names.emplace_back(host.name.data());
  return Refuse(ENOENT, "the cluster has no host {:?}; it has {}", name, fmt::join(names, ", "));
}

Result<int> RunSession(std::span<char* const> words, bool as_ssh) {
  const char* cluster = std::getenv(kClusterVariable);
  if (cluster == nullptr)
    return Refuse(
        ENOENT, "`urxe on` works inside a cluster, as in `urxe cluster -- urxe on host2 hostname`");
  words = SkipOptions(words);
  if (words.empty()) return Refuse(EINVAL, "no host is named; write `urxe on HOST COMMAND...`");
  auto state = run::RunDirectory{cluster}.MapState();
  if (!state) return Pass(state);
  auto host = FindHost(state->As<run::RunState>(), words.front());
  if (!host) return Pass(host);
  const char* name = (*host)->name.data();

  words = SkipOptions(words.subspan(1));
  std::vector<std::string> command(words.begin(), words.end());
  if (command.empty()) {
    const char* shell = std::getenv("SHELL");
    command = {shell != nullptr ? shell : "/bin/sh"};
  } else if (as_ssh || !launch::FindProgram(command.front())) {
    command = {"/bin/sh", "-c", fmt::format("{}", fmt::join(words, " "))};
  }
  auto connection = RequestSession(HostDirectory(cluster, name), command, /*streams_only=*/as_ssh);
  if (!connection && !(*host)->dead) return Refuse(EIO, "{}: {}", name, connection.error().cause);
  const std::optional<int> status =
      connection ? AwaitSession(*connection, /*shares_terminal=*/false) : std::nullopt;
  return status ? Result<int>(*status) : Refuse(ECONNRESET, "{} has died", name);
}

}  // namespace

void AddOnCommand(CLI::App& app) {
  CLI::App* on = app.add_subcommand("on", "Inside a cluster, run a command on another host");
  on->add_option("HOST", "Its name or address")->required()->type_name("");
  on->add_option("COMMAND", "A program and its arguments, or else a line for the shell")
      ->expected(0, -1)
      ->type_name("");
}

int RunOn(std::span<char* const> words, bool as_ssh) {
  const Result<int> status = RunSession(words, as_ssh);
  if (status) EndAs(*status);
  const int failed = launch::Fail(status.error().cause);
  return as_ssh ? kSshFailed : failed;
}

}  // namespace urxe::cluster
