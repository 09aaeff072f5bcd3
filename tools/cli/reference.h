// The parts of the man page and of the bash completion that follow the command line.
#pragma once

#include <string>

#include "tools/lib/launch/options.h"

namespace urxe::cli {

// As in "urxe profile show".
std::string Spelled(const CLI::App& command);

// Whether it runs a command that follows "--".
bool TakesCommand(const CLI::App& command);

// A subsection in roff for each command.
std::string ManualOf(const CLI::App& app);

// Entries of an associative array of bash. "urxe ctl" maps to the words that may follow it,
// "urxe ctl --pid" to the kind of that option's value, and "urxe ctl port *" to that of an operand.
std::string CompletionsOf(const CLI::App& app);

}  // namespace urxe::cli
