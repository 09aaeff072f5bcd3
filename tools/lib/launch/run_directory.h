#pragma once

#include <sys/types.h>

#include "emulator/run/run_state.h"
#include "tools/lib/launch/installation.h"

namespace urxe::launch {

// A run's directory, from its creation to its removal.
class Workspace {
 public:
  // Starts a detached janitor, which inherits this process's membership of the fabric. It removes
  // the directory when the owner, this process and its descendants are gone, however they end.
  static Result<Workspace> Create(const Installation& installation, pid_t owner, uint32_t hosts);

  Workspace(Workspace&& other) noexcept = default;
  // Removes the directory, unless it has been handed over.
  ~Workspace();

  const run::RunDirectory& Directory() const { return directory_; }
  run::RunState& State() const { return state_.As<run::RunState>(); }
  // For RDMAV_DRIVERS.
  std::string ProviderStem() const;

  // The janitor keeps the file open until the run ends. It inherits none that is opened later than
  // Create.
  void KeepOpen(const Fd& kept) const;

  // This process is about to become the command. From now on the janitor follows the interface.
  Result<> HandOver();

 private:
  Workspace() = default;

  run::RunDirectory directory_;
  Fd janitor_;
  Fd lock_;
  Mapping state_;
};

}  // namespace urxe::launch
