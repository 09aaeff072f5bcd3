#include "tools/lib/launch/devices.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <functional>

#include "tools/lib/launch/fabric_choice.h"
#include "tools/lib/profile/load.h"
#include "tools/lib/profile/settings.h"

namespace urxe::launch {
namespace {

constexpr size_t kLongestName = sizeof(run::DeviceState::name) - 1;
constexpr size_t kMostDevices = run::RunState::kMostDevices;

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
Profile Inherited() {
  const std::optional<Mapping> outer = OuterRun();
  return outer ? outer->As<run::RunState>().devices[0].profile : FullProfile();
}

Result<Profile> FirstProfile(const RunOptions& options) {
  if (options.loaded) return *options.loaded;
  Result<Profile> base = options.profile ? Load(*options.profile) : Inherited();
  if (!base) return base;
  return profile::Adjust(*base, options.assignments, options.without);
}

Result<> Add(std::vector<DeviceChoice>& devices, const std::string& name, Result<Profile> profile) {
  if (!IsDeviceName(name)) {
    return Refuse(EINVAL, "{:?} is no device name; use up to {} letters, digits, '_', '-' and '.'",
                  name, kLongestName);
  }
  if (std::ranges::find(devices, name, &DeviceChoice::name) != devices.end()) {
    return Refuse(EINVAL, "two devices are named {}; give each its own name", name);
  }
  if (devices.size() == kMostDevices)
    return Refuse(EINVAL, "a run has at most {} devices; add fewer", kMostDevices);
  if (!profile) return Pass(profile);
  devices.push_back({name, *profile});
  return {};
}

// Locally administered, and the same for the same device in every run.
uint64_t GuidOf(const std::string& name, const wire::Address& address) {
  return uint64_t{0x02} << 56 | std::hash<std::string>()(name + "@" + address.Text()) >> 8;
}

}  // namespace

Result<std::vector<DeviceChoice>> ChooseDevices(const RunOptions& options) {
  std::vector<DeviceChoice> devices;
  if (auto added = Add(devices, options.name, FirstProfile(options)); !added) return Pass(added);
  for (const std::string& device : options.added_devices) {
    const size_t colon = device.find(':');
    if (colon == std::string::npos) {
      return Refuse(EINVAL,
                    "--add-device {:?} names no profile; write NAME:PROFILE, as in urxe1:full",
                    device);
    }
    if (auto added = Add(devices, device.substr(0, colon), Load(device.substr(colon + 1))); !added)
      return Pass(added);
  }
  return devices;
}

void Populate(run::RunState& run, const run::PortState& port,
              const std::vector<DeviceChoice>& devices) {
  run.port = port;
  for (const DeviceChoice& choice : devices) {
    run::DeviceState& device = run.devices[run.device_count];
    device.node = run.device_count++;
    choice.name.copy(device.name.data(), kLongestName);
    device.guid = GuidOf(choice.name, port.gids[0]);
    device.profile = choice.profile;
  }
}

}  // namespace urxe::launch
