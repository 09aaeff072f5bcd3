// A command that runs on a host for a caller elsewhere. On their connection, signals go one way as
// numbers, and the command's wait status comes back.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "emulator/run/run_state.h"

namespace urxe::cluster {

// Names the cluster's directory.
inline constexpr const char* kClusterVariable = "URXE_CLUSTER";

run::RunDirectory HostDirectory(const std::string& cluster, std::string_view host);
// Of the socket on which the host takes sessions.
Result<Fd> ListenForSessions(const run::RunDirectory& host);

// The caller's side. It sends its directory, its umask, its environment and its standard streams.
Result<Fd> RequestSession(const run::RunDirectory& host, const std::vector<std::string>& command,
                          bool streams_only);
// Passes signals on until the command has ended. Empty if the host has gone instead. A command that
// `shares_terminal` gets that terminal's signals by itself.
std::optional<int> AwaitSession(const Fd& connection, bool shares_terminal);
// Ends this process as the command has ended.
[[noreturn]] void EndAs(int wait_status);

// The host's side, in a process of its own that has all signals blocked. Without a command, it
// takes a request. The command is killed if the caller goes.
[[noreturn]] void ServeSession(const Fd& connection, const run::RunDirectory& host,
                               std::vector<std::string> command = {});

}  // namespace urxe::cluster
