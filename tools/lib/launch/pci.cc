#include "tools/lib/launch/pci.h"

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include <fmt/ranges.h>
#include <linux/pci_regs.h>

#include "emulator/kernel/emulator_api.h"
#include "emulator/kernel/sysfs/files.h"

namespace urxe::launch {
namespace {

constexpr const char* kPciList = "/sys/bus/pci/devices";
constexpr uint32_t kBridgeClass = 0x060400;

struct Function {
  uint16_t vendor;
  uint16_t device;
  uint32_t class_code;
  run::DeviceState* nic = nullptr;
  std::vector<Function> behind;  // Of a bridge.
};

// Those of an Ice Lake root port, a PEX 88000 switch and an A100.
Function RootPort(Function child) {
  return {0x8086, 0x347a, kBridgeClass, nullptr, {std::move(child)}};
}
Function SwitchPort(std::vector<Function> behind) {
  return {0x1000, 0xc010, kBridgeClass, nullptr, std::move(behind)};
}
Function Gpu() { return {0x10de, 0x20b0, 0x030200}; }

Function Nic(run::DeviceState& device) {
  // Mellanox gives verbs its IEEE number, and the others their PCI one.
  const uint32_t vendor = device.profile.vendor_id;
  // 0xffff would mean that no card is there.
  constexpr uint16_t kOfEmulators = 0x1b36;
  const uint16_t on_pci = vendor == 0x02c9 ? 0x15b3 : vendor < 0xffff ? vendor : kOfEmulators;
  return {on_pci, static_cast<uint16_t>(device.profile.vendor_part_id),
          device.profile.IsInfiniBand() ? 0x020700U : 0x020000U, &device};
}

class PciWriter {
 public:
  PciWriter(std::string root, unsigned generation)
      : root_(std::move(root)), generation_(generation) {}

  Result<> WriteSocket(unsigned socket, std::span<const int> cpus,
                       const std::vector<Function>& root_ports) {
    locality_ = {{"numa_node", std::to_string(socket)},
                 {"local_cpus", CpuMask(cpus)},
                 {"local_cpulist", CpuList(cpus)}};
    return WriteBus(fmt::format("pci{}{:02x}", kernel::kPciDomain, next_bus_), root_ports);
  }

 private:
  // `parent` is the path of the bus's bridge.
  Result<> WriteBus(const std::string& parent, const std::vector<Function>& functions) {
    const unsigned bus = next_bus_++;
    const std::string name = fmt::format("{}{:02x}", kernel::kPciDomain, bus);
    const std::string folder = fmt::format("{}/sys/devices/{}/pci_bus/{}", root_, parent, name);
    Result<> written =
        kernel::WriteLine(folder + "/cpuaffinity", locality_["local_cpus"]).and_then([&] {
          return kernel::LinkTo(root_ + "/sys/class/pci_bus/" + name, folder);
        });
    for (size_t i = 0; written && i < functions.size(); ++i)
      written = Write(parent, fmt::format("{}:{:02x}.0", name, i), bus, functions[i]);
    return written;
  }

  Result<> Write(const std::string& parent, const std::string& address, unsigned bus,
                 const Function& function) {
    const std::string path = parent + "/" + address;
    const std::string folder = fmt::format("{}/sys/devices/{}", root_, path);
    const unsigned secondary = next_bus_;
    if (!function.behind.empty()) {
      if (auto written = WriteBus(path, function.behind); !written) return written;
    }
    kernel::Files files = Attributes(address, function);
    if (function.nic != nullptr) {
      path.copy(function.nic->pci_path.data(), function.nic->pci_path.size() - 1);
      // The stock provider binds to this, unless ours has been loaded and has bound first.
      files["modalias"] =
          function.nic->provider == run::Provider::kMlx5
              ? fmt::format("pci:v{:08X}d{:08X}sv0sd0bc02sc00i00", function.vendor, function.device)
              : "rdma_device:Nrxe";
    }
    return kernel::WriteFiles(folder + "/", files)
        .and_then([&] {
          return kernel::WriteFile(folder + "/config", Configuration(function, bus, secondary));
        })
        .and_then([&] { return kernel::WriteLink(folder + "/subsystem", "/sys/bus/pci"); })
        .and_then([&] { return kernel::LinkTo(root_ + kPciList + "/" + address, folder); });
  }

  kernel::Files Attributes(const std::string& address, const Function& function) const {
    const std::string speed = fmt::format("{}.0 GT/s PCIe", 1 << generation_);
    kernel::Files files = {
        {"vendor", fmt::format("{:#06x}", function.vendor)},
        {"device", fmt::format("{:#06x}", function.device)},
        {"subsystem_vendor", fmt::format("{:#06x}", function.vendor)},
        {"subsystem_device", "0x0000"},
        {"class", fmt::format("{:#08x}", function.class_code)},
        {"revision", "0x00"},
        {"enable", "1"},
        // libpci ends the program if it misses these.
        {"irq", "0"},
        {"resource", fmt::format("{0:#018x} {0:#018x} {0:#018x}", 0)},
        {"current_link_speed", speed},
        {"max_link_speed", speed},
        {"current_link_width", "16"},
        {"max_link_width", "16"},
        {"uevent", fmt::format("PCI_CLASS={:X}\nPCI_ID={:04X}:{:04X}\nPCI_SLOT_NAME={}",
                               function.class_code, function.vendor, function.device, address)},
    };
    files.insert(locality_.begin(), locality_.end());
    return files;
  }

  std::string Configuration(const Function& function, unsigned bus, unsigned secondary) const {
    constexpr size_t kExpress = 0x40;
    std::string space(PCI_CFG_SPACE_SIZE, '\0');
    const auto put = [&](size_t offset, uint32_t value, int bytes) {
      for (int i = 0; i < bytes; ++i) space[offset + i] = static_cast<char>(value >> 8 * i);
    };
    put(PCI_VENDOR_ID, function.vendor, 2);
    put(PCI_DEVICE_ID, function.device, 2);
    put(PCI_STATUS, PCI_STATUS_CAP_LIST, 2);
    put(PCI_CLASS_PROG, function.class_code, 3);
    put(PCI_CAPABILITY_LIST, kExpress, 1);
    put(kExpress, PCI_CAP_ID_EXP, 1);
    for (const size_t link : {PCI_EXP_LNKCAP, PCI_EXP_LNKSTA})
      put(kExpress + link, PCI_EXP_LNKSTA_NLW_X8 * 2 | generation_, 2);
    if (function.behind.empty()) return space;
    put(PCI_HEADER_TYPE, PCI_HEADER_TYPE_BRIDGE, 1);
    put(PCI_PRIMARY_BUS, bus, 1);
    put(PCI_SECONDARY_BUS, secondary, 1);
    put(PCI_SUBORDINATE_BUS, next_bus_ - 1, 1);
    return space;
  }

  std::string root_;
  unsigned generation_;
  unsigned next_bus_ = 0;
  kernel::Files locality_;
};

std::vector<Function> RootPortsOf(unsigned socket, run::HostState& host, const Machine& machine) {
  std::vector<Function> root_ports;
  std::map<unsigned, std::vector<Function>> switches;
  const auto plug = [&](const Slot& slot, Function card) {
    if (slot.socket != socket) return;
    if (!slot.pcie_switch) return root_ports.push_back(RootPort(std::move(card)));
    switches[*slot.pcie_switch].push_back(SwitchPort({std::move(card)}));
  };
  for (run::DeviceState& device : host.Devices())
    plug(machine.devices[device.node].slot, Nic(device));
  for (const Slot& gpu : machine.gpus) plug(gpu, Gpu());
  for (auto& [number, downstream] : switches)
    root_ports.push_back(RootPort(SwitchPort(std::move(downstream))));
  return root_ports;
}

Result<> ListRealFunctions(const std::string& root) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(kPciList, ignored)) {
    // An outer run lists its own.
    if (entry.path().filename().string().starts_with(kernel::kPciDomain)) continue;
    const std::string path = root + entry.path().string();
    if (auto linked = kernel::WriteLink(path, entry.path()); !linked) return linked;
  }
  return {};
}

}  // namespace

std::vector<std::vector<int>> CpusBySocket(unsigned sockets) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  std::vector<std::vector<int>> cpus(sockets);
  for (int cpu = 0, dealt = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus[dealt++ * sockets / CPU_COUNT(&allowed)].push_back(cpu);
  }
  return cpus;
}

std::string CpuList(std::span<const int> cpus) { return fmt::format("{}", fmt::join(cpus, ",")); }

std::string CpuMask(std::span<const int> cpus) {
  std::vector<uint32_t> words(cpus.empty() ? 1 : cpus.back() / 32 + 1);
  for (const int cpu : cpus) words[words.size() - 1 - cpu / 32] |= 1U << cpu % 32;
  return fmt::format("{:08x}", fmt::join(words, ","));
}

Result<> WritePci(const run::RunDirectory& directory, run::HostState& host, const Machine& machine,
                  bool cluster) {
  // The generation that is faster than the ports.
  constexpr uint16_t kNdr = 128;
  const bool fastest = std::ranges::any_of(host.Devices(), [](const run::DeviceState& device) {
    return device.profile.active_speed >= kNdr;
  });
  PciWriter writer(directory.path, fastest ? 5 : 4);
  const std::vector<std::vector<int>> cpus = CpusBySocket(machine.sockets);
  Result<> written = cluster ? Result<>() : ListRealFunctions(directory.path);
  for (unsigned socket = 0; written && socket < machine.sockets; ++socket)
    written = writer.WriteSocket(socket, cpus[socket], RootPortsOf(socket, host, machine));
  if (cluster) return written;
  // A cluster's interfaces are its own, and are moved here whole.
  for (const run::DeviceState& device : host.Devices()) {
    for (const run::PortState& port : device.Ports()) {
      const std::string path = fmt::format("{}/sys/devices/{}/net/{}", directory.path,
                                           device.pci_path.data(), port.netdev.data());
      if (written && (port.number == 1 || port.netdev != device.ports.front().netdev))
        written = kernel::WriteLink(path, fmt::format("/sys/class/net/{}", port.netdev.data()));
    }
  }
  return written;
}

}  // namespace urxe::launch
