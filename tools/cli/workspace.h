#ifndef URXE_TOOLS_CLI_WORKSPACE_H_
#define URXE_TOOLS_CLI_WORKSPACE_H_

#include "emulator/device/run_state.h"
#include "tools/cli/installation.h"

namespace urxe::cli {

// A run's directory, from its creation to its removal.
class Workspace {
 public:
  static Result<Workspace> Create(const Installation& installation);

  Workspace(Workspace&& other) noexcept = default;
  // Removes the directory, unless it has been handed over.
  ~Workspace();

  const device::RunDirectory& Directory() const { return directory_; }
  device::RunState& State() const { return state_.As<device::RunState>(); }
  // For RDMAV_DRIVERS.
  std::string ProviderStem() const;

  // This process is about to become the command. A detached janitor inherits its membership of the
  // fabric, follows the interface, and removes the directory when the command and its descendants
  // are gone.
  Result<> HandOver();

 private:
  Workspace() = default;
  [[noreturn]] void Janitor(const Fd& command);

  device::RunDirectory directory_;
  Fd lock_;
  Mapping state_;
};

}  // namespace urxe::cli

#endif  // URXE_TOOLS_CLI_WORKSPACE_H_
