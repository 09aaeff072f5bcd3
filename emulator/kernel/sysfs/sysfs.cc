#include "emulator/kernel/sysfs/sysfs.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "emulator/kernel/emulator_api.h"
#include "emulator/os/thread.h"
#include "emulator/run/gid_table.h"
#include "kabi/rxe.h"
#include "kabi/ucma.h"
#include "kabi/uverbs.h"
#include "kabi/verbs.h"

namespace urxe::kernel {
namespace {

namespace fs = std::filesystem;
using run::DeviceState;
using run::PortState;

constexpr const char* kVerbs = "/sys/class/infiniband_verbs/";
constexpr const char* kNodes = "/dev/infiniband/";

// A reader finds the old line or the new one.
Result<> ReplaceFile(const run::RunDirectory& directory, const std::string& path,
                     const Line& line) {
  const std::string draft = fmt::format("{}/draft.{}", directory.path, ThreadId());
  if (auto written = WriteLine(draft, line); !written) return written;
  if (rename(draft.c_str(), path.c_str()) != 0) return Cannot("write " + path);
  return {};
}

std::string GuidText(uint64_t guid) {
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", guid >> 48, guid >> 32 & 0xffff,
                     guid >> 16 & 0xffff, guid & 0xffff);
}

std::string GidText(const wire::Address& gid) {
  std::string text;
  for (size_t i = 0; i < gid.bytes.size(); i += 2) {
    text += fmt::format("{}{:02x}{:02x}", i == 0 ? "" : ":", gid.bytes[i], gid.bytes[i + 1]);
  }
  return text;
}

// As in "100 Gb/sec (4X EDR)".
std::string RateText(const Profile& profile) {
  struct Speed {
    std::string_view name;
    double gigabits;
  };
  // Both by the bit that ibv_port_attr has.
  constexpr auto kSpeeds = std::to_array<Speed>({{"SDR", 2.5},
                                                 {"DDR", 5},
                                                 {"QDR", 10},
                                                 {"FDR10", 10},
                                                 {"FDR", 14},
                                                 {"EDR", 25},
                                                 {"HDR", 50},
                                                 {"NDR", 100},
                                                 {"XDR", 200}});
  constexpr std::array kLanes = {1, 4, 8, 12, 2};
  const Speed speed = kSpeeds.at(std::countr_zero(profile.active_speed));
  const int lanes = kLanes.at(std::countr_zero(profile.active_width));
  return fmt::format("{} Gb/sec ({}X {})", lanes * speed.gigabits, lanes, speed.name);
}

// By their paths within a port's folder.
std::map<std::string, run::CounterFile> CounterFiles(const DeviceState& device) {
  using transport::kCmMessageNames;
  using transport::kCmTrafficNames;
  std::map<std::string, run::CounterFile> files;
  // Linux's software drivers lack these.
  if (const HwCounters driver = device.profile.hw_counters;
      driver != HwCounters::kRxe && driver != HwCounters::kNone) {
    for (const run::CounterFile& file : run::counter_files::kStandard)
      files[fmt::format("counters/{}", file.name)] = file;
  }
  for (const run::CounterFile& file : device.HwCounters())
    files[fmt::format("hw_counters/{}", file.name)] = file;
  for (size_t traffic = 0; traffic < kCmTrafficNames.size(); ++traffic) {
    for (size_t kind = 0; kind < kCmMessageNames.size(); ++kind) {
      files[fmt::format("{}/{}", kCmTrafficNames[traffic], kCmMessageNames[kind])].counter =
          transport::CmCounter(static_cast<transport::CmTraffic>(traffic),
                               transport::kFirstCmAttribute + kind);
    }
  }
  return files;
}

Files FixedPortFiles(const DeviceState& device, const PortState& port) {
  Files files = {
      {"link_layer", port.infiniband ? "InfiniBand" : "Ethernet"},
      {"rate", RateText(device.profile)},
      {"cap_mask", fmt::format("{:#010x}", device.profile.PortCapFlags())},
      {"lid_mask_count", "0"},
      {"sm_lid", fmt::format("{:#x}", port.infiniband ? run::infiniband::kSubnetManagerLid : 0)},
      {"sm_sl", "0"},
  };
  // For how many milliseconds a counter's value is reused.
  if (!device.HwCounters().empty()) files["hw_counters/lifespan"] = "0";
  for (const auto& [name, file] : CounterFiles(device)) files[name] = "0";
  return files;
}

Files DeviceFiles(const DeviceState& device) {
  Files files = {
      {"node_type", "1: CA"},
      {"node_desc", "urxe"},
      {"node_guid", GuidText(device.guid)},
      {"sys_image_guid", GuidText(device.guid)},
      {"fw_ver", device.profile.FirmwareText()},
      {"parent", device.ports.front().netdev.data()},
      {"uevent", fmt::format("NAME={}", device.name.data())},
  };
  if (const HwCounters driver = device.profile.hw_counters;
      driver == HwCounters::kMlx5 || driver == HwCounters::kMlx4) {
    files["hca_type"] = fmt::format("MT{}", device.profile.vendor_part_id);
    files["hw_rev"] = fmt::format("{:x}", device.profile.hw_ver);
  }
  return files;
}

Files UverbsFiles(const DeviceState& device) {
  const uint32_t minor = kabi::kFirstUverbsMinor + device.node;
  return {
      {"ibdev", device.name.data()},
      {"abi_version", std::to_string(device.DriverAbi())},
      {"dev", fmt::format("{}:{}", kabi::kUverbsMajor, minor)},
      {"uevent", fmt::format("MAJOR={}\nMINOR={}\nDEVNAME=infiniband/uverbs{}\nDEVMODE=0666",
                             kabi::kUverbsMajor, minor, device.node)},
  };
}

Files CmFiles() {
  return {
      {"abi_version", std::to_string(RDMA_USER_CM_ABI_VERSION)},
      {"dev", fmt::format("{}:{}", kabi::kMiscMajor, kabi::kRdmaCmMinor)},
      {"uevent", fmt::format("MAJOR={}\nMINOR={}\nDEVNAME=infiniband/rdma_cm\nDEVMODE=0666",
                             kabi::kMiscMajor, kabi::kRdmaCmMinor)},
  };
}

std::string FunctionOf(const run::RunDirectory& directory, const DeviceState& device) {
  return fmt::format("{}/sys/devices/{}", directory.path, device.pci_path.data());
}

// Where a device's files are, and the links that lead there.
struct Places {
  Places(const run::RunDirectory& directory, const DeviceState& device)
      : function(FunctionOf(directory, device)),
        folder(fmt::format("{}/infiniband/{}", function, device.name.data())),
        link(fmt::format("{}/sys/class/infiniband/{}", directory.path, device.name.data())),
        uverbs_folder(fmt::format("{}/infiniband_verbs/uverbs{}", function, device.node)),
        uverbs_link(fmt::format("{}{}uverbs{}", directory.path, kVerbs, device.node)),
        node(fmt::format("{}{}uverbs{}", directory.path, kNodes, device.node)) {}

  std::string Of(const PortState& port) const {
    return fmt::format("{}/ports/{}/", folder, port.number);
  }

  std::string function;
  std::string folder;
  std::string link;
  std::string uverbs_folder;
  std::string uverbs_link;
  std::string node;
};

bool Holds(const std::string& path, const std::string& line) {
  std::array<char, 32> held{};
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && read(*file, held.data(), held.size() - 1) > 0 && held.data() == line + "\n";
}

Result<> Render(const run::RunDirectory& directory, const PortState& port,
                const run::CounterFile& counted, const std::string& path) {
  if (!counted.counter) return {};
  const std::string line = std::to_string(port.counters.Total(*counted.counter) / counted.unit);
  return Holds(path, line) ? Result<>() : ReplaceFile(directory, path, line);
}

}  // namespace

Result<> WriteSysfs(const run::RunDirectory& directory, const run::HostState& host, bool explain) {
  const std::string& root = directory.path;
  Result<> written =
      WriteFiles(root + kVerbs, {{"abi_version", std::to_string(IB_USER_VERBS_ABI_VERSION)}})
          .and_then([&] { return WriteFiles(root + "/sys/class/misc/rdma_cm/", CmFiles()); })
          .and_then([&] { return WriteFile(root + kNodes + "rdma_cm", "", 0666); });
  if (written && explain) written = WriteFile(root + kExplainInRun, "");
  for (const DeviceState& device : host.Devices()) {
    if (written) written = WriteDevice(directory, device);
  }
  return written;
}

void RemoveDevice(const run::RunDirectory& directory, const DeviceState& device) {
  const Places places(directory, device);
  std::error_code ignored;
  for (const std::string& path :
       {places.link, places.uverbs_link, places.node, places.folder, places.uverbs_folder})
    fs::remove_all(path, ignored);
}

Result<> WriteDevice(const run::RunDirectory& directory, const DeviceState& device) {
  const Places places(directory, device);
  for (const PortState& port : device.Ports()) {
    Files files = FixedPortFiles(device, port);
    files.merge(PortFiles(port, device.profile));
    if (auto written = WriteFiles(places.Of(port), files); !written) return written;
  }
  // The links last, so that whoever finds the device finds all of it.
  return WriteFiles(places.folder + "/", DeviceFiles(device))
      .and_then([&] { return WriteFiles(places.uverbs_folder + "/", UverbsFiles(device)); })
      .and_then([&] { return WriteFile(places.node, "", 0666); })
      .and_then([&] { return LinkTo(places.folder + "/device", places.function); })
      .and_then([&] { return LinkTo(places.uverbs_folder + "/device", places.function); })
      .and_then([&] { return LinkTo(places.link, places.folder); })
      .and_then([&] { return LinkTo(places.uverbs_link, places.uverbs_folder); });
}

Files PortFiles(const PortState& port, const Profile& profile) {
  const char* without_link = port.awaits_carrier ? "Polling" : "Disabled";
  Files files = {
      {"state", fmt::format("{}: {}", port.State(), port.up ? "ACTIVE" : "DOWN")},
      {"phys_state",
       fmt::format("{}: {}", port.PhysicalState(), port.up ? "LinkUp" : without_link)},
      {"lid", fmt::format("{:#x}", port.lid.load())},
  };
  for (uint32_t i = 0; i < profile.gid_tbl_len; ++i) {
    const auto [gid, version_1] = run::GidAt(port, profile, i);
    const bool used = !gid.IsUnspecified();
    files[fmt::format("gids/{}", i)] = GidText(gid);
    files[fmt::format("gid_attrs/types/{}", i)] =
        used ? Line(version_1 ? "IB/RoCE v1" : "RoCE v2") : std::nullopt;
    files[fmt::format("gid_attrs/ndevs/{}", i)] =
        used && !port.infiniband ? Line(port.netdev.data()) : std::nullopt;
  }
  for (uint32_t i = 0; i < profile.pkey_tbl_len; ++i)
    files[fmt::format("pkeys/{}", i)] = fmt::format("{:#06x}", port.pkeys[i].load());
  return files;
}

Result<> RenderPort(const run::RunDirectory& directory, const DeviceState& device,
                    const PortState& port, Files& shown) {
  const std::string folder = Places(directory, device).Of(port);
  // In this order, a GID's attributes are there when it appears.
  for (const auto& [name, line] : PortFiles(port, device.profile)) {
    if (std::exchange(shown.at(name), line) == line) continue;
    if (auto replaced = ReplaceFile(directory, folder + name, line); !replaced) return replaced;
  }
  return {};
}

Result<> RenderCounter(const run::RunDirectory& directory, const run::HostState& host,
                       const char* path) {
  // The path may lead through links. Its end names the counter, and its port is found by identity.
  const fs::path file = fs::path(path).lexically_normal();
  const std::string name = file.parent_path().filename() / file.filename();
  std::error_code ignored;
  for (const DeviceState& device : host.Devices()) {
    for (const PortState& port : device.Ports()) {
      const std::string folder = Places(directory, device).Of(port);
      if (!fs::equivalent(folder, file.parent_path().parent_path(), ignored)) continue;
      return Render(directory, port, CounterFiles(device)[name], folder + name);
    }
  }
  return {};
}

void RenderCounters(const run::RunDirectory& directory, const DeviceState& device) {
  for (const PortState& port : device.Ports()) {
    const std::string folder = Places(directory, device).Of(port);
    for (const auto& [name, counted] : CounterFiles(device))
      Render(directory, port, counted, folder + name);
  }
}

}  // namespace urxe::kernel
