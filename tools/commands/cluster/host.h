// A host of the cluster: its namespaces, and the first process in them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/lib/launch/devices.h"

namespace urxe::cluster {

struct Cluster {
  const run::RunDirectory& directory;
  run::RunState& state;
  std::span<const launch::Machine> machines;
  uint16_t udp_port;
  const std::vector<std::string>& command;
  std::vector<std::filesystem::path> shared_paths;  // Even if they are in /dev/shm.
  bool mounts_tree;
};

// For a child of `urxe cluster`. It leaves behind the host's init, which answers on `line` once the
// host is ready, and ends with all the host's processes when that is closed.
//
// The first host starts the command when a descriptor comes on the line, as its session's
// connection.
[[noreturn]] void BootHost(const Cluster& cluster, size_t index, const Fd& line);

}  // namespace urxe::cluster
