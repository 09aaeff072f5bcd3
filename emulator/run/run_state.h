// What the processes of one `urxe run` or `urxe cluster` share. It is a file in the run's directory
// that all map.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"
#include "emulator/run/faults.h"
#include "emulator/run/host_state.h"
#include "emulator/run/outages.h"
#include "emulator/run/refusals.h"

namespace urxe::run {

// A port, with its device and its host.
struct Attachment {
  Site Names() const { return {&host.name, &device.name}; }
  bool IsCut() const { return port.unplugged || host.dead; }

  HostState& host;
  DeviceState& device;
  PortState& port;
};

struct RunState {
  static constexpr size_t SizeFor(size_t hosts) {
    return sizeof(RunState) + (hosts - 1) * sizeof(HostState);
  }
  // Whether the pages hold one, whole.
  static bool IsIn(const Mapping& pages);

  std::span<HostState> Hosts() { return {&first_host, host_count}; }
  std::span<const HostState> Hosts() const { return {&first_host, host_count}; }
  // The host whose network the caller is in. Null if that is none of the cluster's.
  HostState* Here();

  // The first port that has the address.
  std::optional<Attachment> Find(const wire::Address& address);
  // Whether the address is that of urxe: on the host's fabric, or in its cluster.
  bool Reaches(const HostState& from, const wire::Address& address) {
    return from.Has(address) || (cluster && Find(address));
  }
  // Of the NIC with that address, if urxe has it.
  std::optional<QpnSpace> SpaceAt(const HostState& from, const wire::Address& address);

  uint32_t host_count;  // It must come first.
  uint64_t id;          // Random.
  bool explain;
  Provider provider;
  bool shm_link;
  bool cluster;
  uint64_t memlock_limit;  // The one that the run has inherited.
  Refusals refusals;
  Outages outages;
  Faults faults;
  HostState first_host;  // The others follow.
};

// The run's directory. It stays for as long as anyone holds a shared lock on the state file. In a
// cluster each host has a directory within it, with links to the files that all share.
struct RunDirectory {
  std::string StateFile() const { return path + "/state"; }
  std::string CaptureState() const { return path + "/capture"; }
  // It exists only in a checked run.
  std::string FindingLog() const { return path + "/findings"; }
  // Only in a checked cluster, where it takes the place of each broker's.
  std::string QpDirectory() const { return path + "/qps"; }
  // The host's own.
  std::string Ledger() const { return path + "/ledger"; }
  std::string BrokerProgram() const { return path + "/lib/urxe-broker"; }

  // Returns the locked file, of zeros but for the number of hosts.
  Result<Fd> CreateState(uint32_t hosts) const;
  // Without a lock.
  Result<Fd> OpenState() const;
  // The mapping keeps a lock of its own.
  Result<Mapping> MapState() const;

  std::string path;
};

// Maps the state that is in the file.
Result<Mapping> MapState(int file);

}  // namespace urxe::run
