// `urxe on`: a command on another host of the cluster. Inside a cluster, `ssh` is this too.
#pragma once

#include <span>

#include "tools/lib/launch/options.h"

namespace urxe::cluster {

// Only for the help. Its words are not CLI11's to parse, since they are those of ssh.
void AddOnCommand(CLI::App& app);

// `words` are ssh's options, the host, and the command. As ssh always does, it joins the command
// for a shell, but `urxe on` does that only if its first word names no program.
int RunOn(std::span<char* const> words, bool as_ssh);

}  // namespace urxe::cluster
