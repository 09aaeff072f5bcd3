// A host, its devices and their ports, as the processes of a run share them.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "emulator/profile/usage.h"
#include "emulator/run/counter_files.h"
#include "emulator/run/counters.h"
#include "emulator/run/fault.h"
#include "emulator/run/port_events.h"
#include "emulator/wire/address.h"
#include "kabi/mlx5.h"
#include "kabi/rxe.h"

namespace urxe::run {

// Within one of these, QP numbers are unique. Each NIC has its own, which its ports share.
enum class QpnSpace : uint32_t {};

// A QP among all those of a run.
enum class QpId : uint64_t {};
constexpr QpId IdOf(QpnSpace space, wire::Qpn qpn) {
  return QpId{static_cast<uint64_t>(space) << 32 | Value(qpn)};
}
constexpr wire::Qpn QpnOf(QpId id) { return static_cast<wire::Qpn>(static_cast<uint32_t>(id)); }

// The host's janitor keeps it in step with its network interface.
struct PortState {
  // The largest path MTU whose packets fit the interface and the profile's link.
  uint8_t ActiveMtu(const Profile& profile) const;

  // As ibv_port_attr has them.
  uint8_t State() const;
  uint8_t PhysicalState() const;

  // The first index that has the address.
  std::optional<uint8_t> GidIndex(const wire::Address& address) const;
  // On InfiniBand, the IPv4 address that carries its packets.
  const wire::Address& Address() const { return gids.front(); }
  bool SharesCableWith(const PortState& other) const {
    return this == &other || (!loopback && netdev_index == other.netdev_index);
  }

  // IPoIB, and so the connection manager, is in the partition of the first P_Key.
  uint16_t IpPkey() const { return pkeys[0] | 0x8000; }
  bool SharesIpPartition(const PortState& other) const {
    return IpPkey() == other.IpPkey() && (pkeys[0] | other.pkeys[0]) > 0x8000;
  }

  uint8_t number;
  uint8_t node;  // Of its device.
  QpnSpace space;
  bool infiniband;
  std::array<char, 16> netdev;
  int netdev_index;
  uint32_t netdev_mtu;
  bool up;
  bool awaits_carrier;
  bool loopback;
  // Unused ones are zero. Aligned, so that one load or store takes an entry whole.
  alignas(sizeof(wire::Address)) std::array<wire::Address, 32> gids;

  // `urxe ctl` changes these three.
  std::atomic<bool> unplugged;
  std::atomic<uint16_t> lid;
  std::array<std::atomic<uint16_t>, Profile::kMostPkeys> pkeys;

  Counters counters;
};

// The one that a device asks libibverbs for.
enum class Provider : uint8_t { kUrxe, kRxe, kMlx5 };
inline constexpr std::array<std::string_view, 3> kProviderNames{"urxe", "rxe", "mlx5"};
constexpr std::string_view NameOf(Provider provider) {
  return kProviderNames.at(static_cast<size_t>(provider));
}

struct DeviceState {
  static constexpr size_t kMostPerHost = 32;

  std::span<PortState> Ports() { return std::span(ports).first(profile.phys_port_cnt); }
  std::span<const PortState> Ports() const { return std::span(ports).first(profile.phys_port_cnt); }
  Result<> CheckPort(uint64_t number) const;
  bool ServesCm() const { return !profile.quirks.no_connection_manager && !removed; }
  // Its index in netlink, which is a new one each time that it comes back.
  uint32_t Index() const { return node + kMostPerHost * returns; }
  std::span<const CounterFile> HwCounters() const {
    return counter_files::kOfDrivers.at(static_cast<size_t>(profile.hw_counters));
  }

  uint32_t DriverAbi() const {
    return provider == Provider::kMlx5 ? MLX5_IB_UVERBS_ABI_VERSION : kabi::kRxeAbiVersion;
  }

  Name name;
  Provider provider;
  uint32_t node;  // The N of /dev/infiniband/uverbsN.
  uint64_t guid;
  std::array<char, 96> pci_path;   // Below /sys/devices.
  std::atomic<uint32_t> failures;  // Its fatal errors and removals.
  // `urxe ctl` sets the first, and the janitor has the second follow.
  std::atomic<bool> pulled;
  std::atomic<bool> removed;
  std::atomic<uint32_t> returns;
  Profile profile;
  Usage usage;
  std::array<PortState, Profile::kMostPorts> ports;
};

// Ports of different runs on a fabric are the same if these are.
struct PortName {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted operator.
  auto operator<=>(const PortName&) const = default;

  Name device;
  uint64_t number;
};

struct PortTotals {
  PortName port;
  Totals totals;
};

// Outside a cluster, a run has one.
struct HostState {
  // Of a fabric that spans the host's interfaces.
  static constexpr std::string_view kEveryInterface = "*";

  std::span<DeviceState> Devices() { return std::span(devices).first(device_count); }
  std::span<const DeviceState> Devices() const { return std::span(devices).first(device_count); }

  // The first port that has the address, or null.
  PortState* PortAt(const wire::Address& address);
  // Whether packets to the address stay on this host.
  bool Has(const wire::Address& address) const;

  Name name;
  uint8_t index;
  ino_t network;  // The namespace, in a cluster.
  // These two name its fabric.
  std::array<char, 16> netdev;
  uint16_t udp_port;
  std::atomic<bool> dead;
  PortEvents port_events;
  // `urxe ctl` raises the first, and the janitor the second once the files and events follow.
  std::atomic<uint32_t> orders;
  std::atomic<uint32_t> orders_shown;
  std::atomic<bool> followed;            // The janitor has seen the ports as they were at first.
  std::atomic<bool> has_direct_readers;  // Of sysfs. They do not ask for a counter to be rendered.
  uint32_t device_count;
  std::array<DeviceState, DeviceState::kMostPerHost> devices;
};

}  // namespace urxe::run
