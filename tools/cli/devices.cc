#include "tools/cli/devices.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <functional>

namespace urxe::cli {
namespace {

constexpr size_t kLongestName = sizeof(device::DeviceState::name) - 1;
constexpr size_t kMostDevices = device::RunState::kMostDevices;

bool IsDeviceName(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && name.size() <= kLongestName && name.front() != '.' &&
         std::ranges::all_of(name, allowed);
}

Result<> Add(std::vector<DeviceChoice>& devices, const std::string& name,
             const std::string& profile_name) {
  if (!IsDeviceName(name)) {
    return Refuse(EINVAL, "{:?} is no device name; use up to {} letters, digits, '_', '-' and '.'",
                  name, kLongestName);
  }
  if (std::ranges::find(devices, name, &DeviceChoice::name) != devices.end()) {
    return Refuse(EINVAL, "two devices are named {}; give each its own name", name);
  }
  if (devices.size() == kMostDevices)
    return Refuse(EINVAL, "a run has at most {} devices; add fewer", kMostDevices);
  const std::optional<Profile> profile = BuiltInProfile(profile_name);
  if (!profile)
    return Refuse(EINVAL, "there is no profile {:?}; the only one is full", profile_name);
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
  if (auto added = Add(devices, options.name, options.profile); !added) return Pass(added);
  for (const std::string& device : options.added_devices) {
    const size_t colon = device.find(':');
    if (colon == std::string::npos) {
      return Refuse(EINVAL,
                    "--add-device {:?} names no profile; write NAME:PROFILE, as in urxe1:full",
                    device);
    }
    if (auto added = Add(devices, device.substr(0, colon), device.substr(colon + 1)); !added)
      return Pass(added);
  }
  return devices;
}

void Populate(device::RunState& run, const device::PortState& port,
              const std::vector<DeviceChoice>& devices) {
  run.port = port;
  for (const DeviceChoice& choice : devices) {
    device::DeviceState& device = run.devices[run.device_count];
    device.node = run.device_count++;
    choice.name.copy(device.name.data(), kLongestName);
    device.guid = GuidOf(choice.name, port.gids[0]);
    device.profile = choice.profile;
  }
}

}  // namespace urxe::cli
