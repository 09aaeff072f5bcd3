#include "tools/lib/launch/port.h"

#include <algorithm>
#include <cerrno>
#include <span>
#include <thread>

#include "emulator/kernel/sysfs/sysfs.h"
#include "emulator/link/interface.h"

namespace urxe::launch {
namespace {

using run::PortEvent;
using run::PortState;

// As in Linux, an address keeps its index, and a new one takes the lowest that is free. Returns how
// many came and went.
int UpdateGids(std::span<wire::Address> gids, const std::vector<wire::Address>& addresses) {
  const wire::Address unused{};
  const std::span entries = gids.subspan(1);
  int changes = 0;
  for (wire::Address& gid : entries) {
    if (gid == unused || std::ranges::find(addresses, gid) != addresses.end()) continue;
    gid = unused;
    ++changes;
  }
  for (const wire::Address& address : addresses) {
    const auto free = std::ranges::find(entries, unused);
    if (free == entries.end() || std::ranges::find(entries, address) != entries.end()) continue;
    *free = address;
    ++changes;
  }
  // Scripts take index 0, or 1 if they were written for Linux's rxe. Both must work.
  const auto first = std::ranges::find_if(entries, [&](const auto& gid) { return gid != unused; });
  gids[0] = first != entries.end() ? *first : unused;
  return changes;
}

// Returns how many GIDs came and went.
int Mirror(const link::Interface& interface, PortState& port) {
  port.netdev_mtu = interface.mtu;
  port.up = interface.up && interface.carrier;
  port.awaits_carrier = interface.up && !interface.carrier;
  return UpdateGids(port.gids, interface.addresses);
}

void Show(link::Interface interface, const run::RunDirectory& directory, run::RunState& run) {
  const bool unplugged = run.outages.unplugged;
  if (unplugged) interface.carrier = false;
  const PortState before = run.port;
  const int gid_changes = Mirror(interface, run.port);
  kernel::RenderPort(directory, run, before);
  const bool downed = before.up && !run.port.up;
  for (run::DeviceState& device : run.Devices()) {
    if (downed) device.counters.Add(transport::Counter::kLinkDowned, 0);
  }

  // Last, so that whoever gets an event finds its cause.
  for (int i = 0; i < gid_changes; ++i) run.port_events.Announce(PortEvent::kGidChange);
  if (before.up != run.port.up)
    run.port_events.Announce(downed ? PortEvent::kError : PortEvent::kActive);
  run.outages.port_shows_unplugged = unplugged;
}

}  // namespace

Result<PortState> DescribePort(const std::string& netdev) {
  auto interface = link::FindInterface(netdev);
  if (!interface)
    return Refuse(interface.error().error, "{}; give --netdev one that `ip link` lists",
                  interface.error().cause);
  if (!interface->up)
    return Refuse(ENETDOWN, "{0} is down; bring it up with `ip link set {0} up`", netdev);
  if (interface->addresses.empty()) {
    return Refuse(EADDRNOTAVAIL,
                  "{} has no IP address; give it one, or choose another with --netdev", netdev);
  }

  PortState port{.netdev_index = interface->index, .loopback = interface->loopback};
  interface->name.copy(port.netdev.data(), port.netdev.size() - 1);
  Mirror(*interface, port);
  return port;
}

void FollowInterface(const run::RunDirectory& directory, run::RunState& run, std::mutex& files) {
  link::Interface latest{.mtu = run.port.netdev_mtu, .up = true, .carrier = run.port.up};
  std::ranges::copy_if(run.port.gids, std::back_inserter(latest.addresses),
                       [](const wire::Address& gid) { return !gid.IsUnspecified(); });
  std::thread watcher;
  try {
    watcher = std::thread([&] {
      link::WatchInterface(run.port.netdev_index, [&](const link::Interface& interface) {
        const std::lock_guard lock(files);
        latest = interface;
        Show(latest, directory, run);
      });
    });
  } catch (const std::system_error&) {
    // A port that no longer follows the interface is better than none.
  }
  while (true) {
    const uint32_t epoch = run.port_events.Epoch();
    if (run.outages.unplugged != run.outages.port_shows_unplugged) {
      const std::lock_guard lock(files);
      Show(latest, directory, run);
    }
    run.port_events.Sleep(epoch);
  }
}

}  // namespace urxe::launch
