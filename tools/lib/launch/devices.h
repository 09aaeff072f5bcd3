// From options to the devices of a host.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "emulator/run/run_state.h"
#include "tools/lib/launch/options.h"

namespace urxe::launch {

// Where a card sits. Those behind the same PCIe switch of a socket are nearest to each other.
struct Slot {
  unsigned socket = 0;
  std::optional<unsigned> pcie_switch;
};

struct DeviceChoice {
  std::string name;
  Profile profile;
  std::vector<std::string> netdevs;  // One for each port.
  Slot slot;
};

struct Machine {
  // EINVAL for a bad name, one that is taken, or one device too many.
  Result<> Add(DeviceChoice device);

  std::string name;
  std::vector<DeviceChoice> devices;
  unsigned sockets = 1;
  std::vector<Slot> gpus;
};

// What --profile, --set and --without say. By default it is like the outer run's first device.
Result<Profile> FirstProfile(const RunOptions& options);

// The first device and those of --add-device, on `netdev` unless they name their own.
Result<Machine> ChooseDevices(const RunOptions& options, const std::string& netdev);

// The interface of the fabric that serves them all.
std::string FabricInterface(const Machine& machine);

// The mlx5 provider is for ConnectX-5 and later. The others drive any device.
bool CanDrive(std::string_view provider, const Profile& profile);
const char* DefaultProfile(std::string_view provider);

// Fills in the devices and their ports, from the interfaces as they are now.
Result<> Populate(run::HostState& host, const Machine& machine, run::Provider provider);

}  // namespace urxe::launch
