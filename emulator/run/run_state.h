// What the processes of one `urxe run` share. It is a file in the run's directory that all map.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"
#include "emulator/profile/usage.h"
#include "emulator/run/faults.h"
#include "emulator/run/outages.h"
#include "emulator/run/port_events.h"
#include "emulator/run/refusals.h"
#include "emulator/transport/counter.h"
#include "emulator/wire/address.h"

namespace urxe::run {

using DeviceName = std::array<char, 64>;

// Indexed by transport::Counter.
using Totals = std::array<uint64_t, transport::kCounters>;

void Accumulate(Totals& sum, const Totals& more);

struct DeviceTotals {
  DeviceName device;
  Totals totals;
};

// They outlive the processes that counted.
class Counters {
 public:
  // Processes mostly count on different stripes, and so on different cache lines.
  void Add(transport::Counter counter, size_t stripe, uint64_t amount = 1) {
    stripes_[stripe % stripes_.size()].values[static_cast<size_t>(counter)].fetch_add(
        amount, std::memory_order_relaxed);
  }
  uint64_t Total(transport::Counter counter) const;
  Totals All() const;

 private:
  struct alignas(64) Stripe {
    std::array<std::atomic<uint64_t>, transport::kCounters> values;
  };
  std::array<Stripe, 16> stripes_;
};

struct DeviceState {
  DeviceName name;
  uint32_t node;  // The N of /dev/infiniband/uverbsN, and the device's index in netlink.
  uint64_t guid;
  std::atomic<uint32_t> failures;  // The fatal errors that it has had.
  Profile profile;
  Usage usage;
  Counters counters;
};

// Every device of a run has this one port. The janitor, a process that stays behind to clean up
// after the run, keeps it in step with the network interface.
struct PortState {
  static constexpr uint8_t kNumber = 1;

  // The largest path MTU whose packets fit the interface and the profile's link.
  uint8_t ActiveMtu(const Profile& profile) const;

  // As ibv_port_attr has them.
  uint8_t State() const;
  uint8_t PhysicalState() const;

  // The first index that has the address.
  std::optional<uint8_t> GidIndex(const wire::Address& address) const;
  // Whether packets to the address stay on this host.
  bool Has(const wire::Address& address) const {
    return (loopback && address.IsLoopback()) || GidIndex(address);
  }

  std::array<char, 16> netdev;
  int netdev_index;
  uint32_t netdev_mtu;
  bool up;
  bool awaits_carrier;
  bool loopback;
  uint16_t udp_port;
  // Unused ones are zero. Aligned, so that one load or store takes an entry whole.
  alignas(sizeof(wire::Address)) std::array<wire::Address, 32> gids;
};

struct RunState {
  static constexpr size_t kMostDevices = 32;

  std::span<DeviceState> Devices() { return std::span(devices).first(device_count); }
  std::span<const DeviceState> Devices() const { return std::span(devices).first(device_count); }

  uint64_t id;  // Random.
  bool explain;
  bool stock_provider;
  bool shm_link;
  uint64_t memlock_limit;  // The one that the run has inherited.
  PortState port;
  PortEvents port_events;
  Refusals refusals;
  Outages outages;
  Faults faults;
  uint32_t device_count;
  std::array<DeviceState, kMostDevices> devices;
};

// The run's directory. It stays for as long as anyone holds a shared lock on the state file.
struct RunDirectory {
  std::string StateFile() const { return path + "/state"; }
  std::string CaptureState() const { return path + "/capture"; }
  // It exists only in a checked run.
  std::string FindingLog() const { return path + "/findings"; }
  std::string BrokerProgram() const { return path + "/lib/urxe-broker"; }

  // Returns the locked file, of zeros.
  Result<Fd> CreateState() const;
  // Without a lock.
  Result<Fd> OpenState() const;
  // The mapping keeps a lock of its own.
  Result<Mapping> MapState() const;

  std::string path;
};

}  // namespace urxe::run
