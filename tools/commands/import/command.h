// `urxe profile import`.
#pragma once

#include <string>

#include <CLI/App.hpp>

#include "tools/commands/import/import.h"

namespace urxe::importer {

struct Options {
  std::string file;
  Choices choices;
};

CLI::App* AddCommand(CLI::App& profile, Options& options);

// Prints the profile, and its notes on standard error.
Result<> Run(const Options& options);

}  // namespace urxe::importer
