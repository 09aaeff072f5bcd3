#include "tools/lib/launch/port.h"

#include <algorithm>
#include <cerrno>
#include <map>
#include <span>
#include <thread>

#include "emulator/kernel/sysfs/sysfs.h"

namespace urxe::launch {
namespace {

using run::PortEvent;
using run::PortState;

constexpr auto kCounterPeriod = std::chrono::milliseconds(100);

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
int Mirror(link::Interface interface, PortState& port) {
  port.netdev_mtu = interface.mtu;
  port.up = interface.up && interface.carrier && !port.unplugged;
  port.awaits_carrier = interface.up && !port.up;
  // On loopback, each port but the first has an address of its own.
  if (port.loopback && (port.node != 0 || port.number != 1)) {
    const std::array<uint8_t, 4> own{127, 0, static_cast<uint8_t>(port.number - 1),
                                     static_cast<uint8_t>(port.node + 1)};
    interface.addresses = {wire::Address::FromV4(own.data())};
  }
  return UpdateGids(port.gids, interface.addresses);
}

class Follower {
 public:
  Follower(const run::RunDirectory& directory, run::HostState& host)
      : directory_(directory), host_(host) {
    for (run::DeviceState& device : host.Devices()) {
      for (PortState& port : device.Ports()) {
        shown_[&port] = kernel::PortFiles(port, device.profile);
        link::Interface& interface = interfaces_[port.netdev_index];
        if (!interface.addresses.empty()) continue;
        interface = {
            .index = port.netdev_index, .mtu = port.netdev_mtu, .up = true, .carrier = port.up};
        std::ranges::copy_if(port.gids, std::back_inserter(interface.addresses),
                             [](const wire::Address& gid) { return !gid.IsUnspecified(); });
      }
    }
  }

  const std::map<int, link::Interface>& Interfaces() const { return interfaces_; }

  void OnNews(const link::Interface& interface) {
    interfaces_.at(interface.index) = interface;
    for (run::DeviceState& device : host_.Devices()) {
      for (PortState& port : device.Ports()) {
        if (port.netdev_index == interface.index) Show(device, port);
      }
    }
  }

  void OnOrders() {
    for (run::DeviceState& device : host_.Devices()) {
      for (PortState& port : device.Ports()) Show(device, port);
      if (device.pulled != device.removed) device.pulled ? Remove(device) : Restore(device);
    }
  }

 private:
  void Show(const run::DeviceState& device, PortState& port) {
    const bool was_up = port.up;
    const int gid_changes = Mirror(interfaces_.at(port.netdev_index), port);
    if (device.removed) return;
    kernel::Files& shown = shown_.at(&port);
    const kernel::Files before = shown;
    kernel::RenderPort(directory_, device, port, shown);
    if (was_up && !port.up) port.counters.Add(transport::Counter::kLinkDowned, 0);

    // Last, so that whoever gets an event finds its cause.
    using enum PortEvent::Type;
    const auto announce = [&](PortEvent::Type type) {
      host_.port_events.Announce({type, port.node, port.number});
    };
    for (int i = 0; !port.infiniband && i < gid_changes; ++i) announce(kGidChange);
    if (was_up != port.up) announce(port.up ? kActive : kError);
    for (const auto& [name, line] : shown) {
      if (before.at(name) == line) continue;
      if (name == "lid") announce(kLidChange);
      if (name.starts_with("pkeys/")) announce(kPkeyChange);
    }
  }

  void Remove(run::DeviceState& device) {
    device.removed = true;
    kernel::RemoveDevice(directory_, device);
    ++device.failures;
    host_.port_events.WakeAll();
  }

  void Restore(run::DeviceState& device) {
    for (PortState& port : device.Ports()) shown_[&port] = kernel::PortFiles(port, device.profile);
    kernel::WriteDevice(directory_, device);
    ++device.returns;
    device.removed = false;
  }

  const run::RunDirectory& directory_;
  run::HostState& host_;
  std::map<int, link::Interface> interfaces_;
  std::map<const PortState*, kernel::Files> shown_;
};

}  // namespace

Result<link::Interface> UsableInterface(const std::string& netdev) {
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
  return interface;
}

void Attach(const link::Interface& interface, PortState& port) {
  port.netdev_index = interface.index;
  port.loopback = interface.loopback;
  interface.name.copy(port.netdev.data(), port.netdev.size() - 1);
  Mirror(interface, port);
}

void FollowHost(const run::RunDirectory& directory, run::HostState& host, std::mutex& files,
                const std::function<void()>& die) {
  Follower follower(directory, host);
  host.followed = true;
  try {
    for (const auto& known : follower.Interfaces()) {
      std::thread([&, index = known.first] {
        link::WatchInterface(index, [&](const link::Interface& interface) {
          const std::lock_guard lock(files);
          follower.OnNews(interface);
        });
      }).detach();
    }
  } catch (const std::system_error&) {
    // A port that no longer follows the interface is better than none.
  }
  while (true) {
    const uint32_t epoch = host.port_events.Epoch();
    if (const uint32_t orders = host.orders; orders != host.orders_shown) {
      const std::lock_guard lock(files);
      if (host.dead && die) die();
      follower.OnOrders();
      host.orders_shown = orders;
    }
    if (!host.has_direct_readers) {
      host.port_events.Sleep(epoch);
      continue;
    }
    std::this_thread::sleep_for(kCounterPeriod);
    const std::lock_guard lock(files);
    for (const run::DeviceState& device : host.Devices()) {
      if (!device.removed) kernel::RenderCounters(directory, device);
    }
  }
}

}  // namespace urxe::launch
