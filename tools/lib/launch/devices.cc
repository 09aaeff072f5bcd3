#include "tools/lib/launch/devices.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <functional>
#include <sstream>

#include "emulator/run/infiniband.h"
#include "tools/lib/launch/fabric_choice.h"
#include "tools/lib/launch/port.h"
#include "tools/lib/profile/load.h"
#include "tools/lib/profile/settings.h"

namespace urxe::launch {
namespace {

constexpr size_t kLongestName = sizeof(run::Name) - 1;
constexpr size_t kMostDevices = run::DeviceState::kMostPerHost;

bool IsDeviceName(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && name.size() <= kLongestName && name.front() != '.' &&
         std::ranges::all_of(name, allowed);
}

Result<Profile> Load(const std::string& name_or_path) {
  return profile::Load(name_or_path).map([](const profile::Described& got) { return got.profile; });
}

// So that a script that starts runs of its own is tested on the device that it is given.
Result<Profile> Inherited(const RunOptions& options) {
  if (const std::optional<Outer> outer = OuterRun()) return outer->host.devices[0].profile;
  return options.provider == "mlx5" ? Load(DefaultProfile(options.provider)) : FullProfile();
}

// NAME:PROFILE[@IFACE[,IFACE]]
Result<DeviceChoice> ParseAdded(const std::string& text, const std::string& netdev) {
  const size_t colon = text.find(':');
  if (colon == std::string::npos) {
    return Refuse(EINVAL,
                  "--add-device {:?} names no profile; write NAME:PROFILE, as in urxe1:full", text);
  }
  std::string source = text.substr(colon + 1);
  std::vector<std::string> netdevs;
  // A file's path may have an '@' too.
  if (const size_t at = source.rfind('@');
      at != std::string::npos && access(source.c_str(), F_OK) != 0) {
    std::istringstream names(source.substr(at + 1) + ',');
    for (std::string name; std::getline(names, name, ',');) netdevs.push_back(name);
    source.resize(at);
  }
  auto profile = Load(source);
  if (!profile) return Pass(profile);
  if (netdevs.size() > profile->phys_port_cnt)
    return Refuse(EINVAL, "--add-device {:?} names more interfaces than the profile has ports",
                  text);
  netdevs.resize(profile->phys_port_cnt, netdevs.empty() ? netdev : netdevs.back());
  return DeviceChoice{text.substr(0, colon), *profile, netdevs};
}

// Locally administered, and the same for the same device in every run.
uint64_t GuidOf(const std::string& name, const run::PortState& port) {
  if (port.infiniband) return run::infiniband::GuidAt(port.Address());
  return uint64_t{0x02} << 56 | std::hash<std::string>()(name + "@" + port.Address().Text()) >> 8;
}

// Devices on one interface have the same addresses, so their QP numbers must differ. On loopback
// each has its own, whose last byte names the space in any run.
Result<run::QpnSpace> SpaceOf(const run::HostState& host, const run::DeviceState& device) {
  const run::PortState& first = device.ports.front();
  for (const run::DeviceState& other : host.Devices()) {
    for (const run::PortState& port : device.Ports()) {
      const auto shared = [&](const run::PortState& each) { return each.SharesCableWith(port); };
      if (std::ranges::any_of(other.Ports(), shared) &&
          !other.ports.front().SharesCableWith(first)) {
        return Refuse(EINVAL,
                      "{} and {} share {}; give both the same interfaces, in the same order",
                      other.name.data(), device.name.data(), port.netdev.data());
      }
    }
  }
  const uint32_t in_host = first.loopback ? device.node + 1 : 256 + first.netdev_index;
  return run::QpnSpace{uint32_t{host.index} << 24 ^ in_host};
}

// Addresses on different subnets may end alike.
bool HasLidOfAnother(const run::HostState& host, const run::PortState& port) {
  return std::ranges::any_of(std::span(host.devices).first(port.node + 1), [&](const auto& device) {
    return std::ranges::any_of(device.Ports(), [&](const run::PortState& other) {
      return other.lid == port.lid && other.Address() != port.Address();
    });
  });
}

Result<> Populate(run::HostState& host, run::DeviceState& device, const DeviceChoice& choice) {
  choice.name.copy(device.name.data(), kLongestName);
  device.profile = choice.profile;
  for (uint8_t number = 1; run::PortState & port : device.Ports()) {
    port.number = number++;
    port.node = device.node;
    port.infiniband = device.profile.IsInfiniBand();
    auto interface = UsableInterface(choice.netdevs[port.number - 1]);
    if (!interface) return Pass(interface);
    Attach(*interface, port);
    port.lid = port.infiniband ? run::infiniband::FirstLidAt(port.Address()) : device.profile.lid;
    while (port.infiniband && port.lid != 0 && HasLidOfAnother(host, port)) ++port.lid;
    port.pkeys[0] = wire::kDefaultPkey;
    if (port.infiniband && (!port.Address().IsV4() || port.lid == 0)) {
      return Refuse(EINVAL, "an InfiniBand port takes its LID from an IPv4 address; give {} one",
                    port.netdev.data());
    }
  }
  device.guid = GuidOf(choice.name, device.ports.front());
  return SpaceOf(host, device).map([&](run::QpnSpace space) {
    for (run::PortState& port : device.Ports()) port.space = space;
  });
}

}  // namespace

Result<> Machine::Add(DeviceChoice device) {
  if (!IsDeviceName(device.name)) {
    return Refuse(EINVAL, "{:?} is no device name; use up to {} letters, digits, '_', '-' and '.'",
                  device.name, kLongestName);
  }
  if (std::ranges::find(devices, device.name, &DeviceChoice::name) != devices.end())
    return Refuse(EINVAL, "two devices are named {}; give each its own name", device.name);
  if (devices.size() == kMostDevices)
    return Refuse(EINVAL, "a host has at most {} devices; add fewer", kMostDevices);
  devices.push_back(std::move(device));
  return {};
}

Result<Profile> FirstProfile(const RunOptions& options) {
  if (options.loaded) return *options.loaded;
  Result<Profile> base = options.profile ? Load(*options.profile) : Inherited(options);
  if (!base) return base;
  return profile::Adjust(*base, options.assignments, options.without);
}

Result<Machine> ChooseDevices(const RunOptions& options, const std::string& netdev) {
  Machine machine;
  Result<> added = FirstProfile(options).and_then([&](const Profile& profile) {
    return machine.Add({options.name, profile, std::vector(profile.phys_port_cnt, netdev)});
  });
  for (const std::string& text : options.added_devices) {
    if (added) added = ParseAdded(text, netdev).and_then(std::bind_front(&Machine::Add, &machine));
  }
  return added.map([&] { return std::move(machine); });
}

std::string FabricInterface(const Machine& machine) {
  const std::string& first = machine.devices.front().netdevs.front();
  for (const DeviceChoice& device : machine.devices) {
    if (std::ranges::count(device.netdevs, first) != std::ssize(device.netdevs))
      return std::string(run::HostState::kEveryInterface);
  }
  return first;
}

bool CanDrive(std::string_view provider, const Profile& profile) {
  return provider != "mlx5" || profile.quirks.mlx5_wqe_sizing;
}

const char* DefaultProfile(std::string_view provider) {
  return provider == "mlx5" ? "connectx-6" : "full";
}

Result<> Populate(run::HostState& host, const Machine& machine, run::Provider provider) {
  for (const DeviceChoice& choice : machine.devices) {
    if (!CanDrive(NameOf(provider), choice.profile)) {
      return Refuse(EINVAL,
                    "the mlx5 provider is for ConnectX-5 and later, and {} is none; give it the "
                    "profile connectx-6",
                    choice.name);
    }
    run::DeviceState& device = host.devices[host.device_count];
    device.node = host.device_count;
    device.provider = provider;
    if (auto filled = Populate(host, device, choice); !filled) return filled;
    ++host.device_count;
  }
  return {};
}

}  // namespace urxe::launch
