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

#include "emulator/kernel/emulator_api.h"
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

// A file's one line. Without one, it opens, and reading it gives EINVAL.
using Line = std::optional<std::string>;
// By their paths within one folder.
using Files = std::map<std::string, Line>;

// The file of a namespace is such a file, and every process has it.
constexpr const char* kUnreadable = "/proc/self/ns/mnt";

// Does `create`, and again if the file's folder had to be made first.
template <typename Create>
bool InFolder(const std::string& path, Create create) {
  if (create()) return true;
  std::error_code ignored;
  return errno == ENOENT && fs::create_directories(fs::path(path).parent_path(), ignored) &&
         create();
}

Result<> WriteFile(const std::string& path, std::string_view text, mode_t mode = 0444) {
  const bool written = InFolder(path, [&] {
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return file && write(*file, text.data(), text.size()) == std::ssize(text);
  });
  if (!written) return Cannot("write " + path);
  return {};
}

Result<> WriteLink(const std::string& path, const std::string& target) {
  if (!InFolder(path, [&] { return symlink(target.c_str(), path.c_str()) == 0; }))
    return Cannot("write " + path);
  return {};
}

Result<> WriteLine(const std::string& path, const Line& line) {
  return line ? WriteFile(path, *line + "\n") : WriteLink(path, kUnreadable);
}

Result<> WriteFiles(const std::string& folder, const Files& files) {
  for (const auto& [name, line] : files) {
    if (auto written = WriteLine(folder + name, line); !written) return written;
  }
  return {};
}

// A reader finds the old line or the new one.
Result<> ReplaceFile(const run::RunDirectory& directory, const std::string& path,
                     const Line& line) {
  const std::string draft = fmt::format("{}/draft.{}", directory.path, gettid());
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

// Within a device's folder, by transport::Counter.
std::string CounterFile(size_t counter) {
  using transport::kCmMessageNames;
  if (counter < transport::kCounterNames.size())
    return fmt::format("ports/1/hw_counters/{}", transport::kCounterNames[counter]);
  const size_t of_cm = counter - transport::kCounterNames.size();
  return fmt::format("ports/1/{}/{}", transport::kCmTrafficNames[of_cm / kCmMessageNames.size()],
                     kCmMessageNames[of_cm % kCmMessageNames.size()]);
}

// Those that follow the interface.
Files PortFiles(const PortState& port, const Profile& profile) {
  const char* without_link = port.awaits_carrier ? "Polling" : "Disabled";
  Files files = {
      {"ports/1/state", fmt::format("{}: {}", port.State(), port.up ? "ACTIVE" : "DOWN")},
      {"ports/1/phys_state",
       fmt::format("{}: {}", port.PhysicalState(), port.up ? "LinkUp" : without_link)},
  };
  for (uint32_t i = 0; i < profile.gid_tbl_len; ++i) {
    const auto [gid, version_1] = run::GidAt(port, profile, i);
    const bool used = !gid.IsUnspecified();
    files[fmt::format("ports/1/gids/{}", i)] = GidText(gid);
    files[fmt::format("ports/1/gid_attrs/types/{}", i)] =
        used ? Line(version_1 ? "IB/RoCE v1" : "RoCE v2") : std::nullopt;
    files[fmt::format("ports/1/gid_attrs/ndevs/{}", i)] =
        used ? Line(port.netdev.data()) : std::nullopt;
  }
  return files;
}

Files DeviceFiles(const DeviceState& device, const PortState& port) {
  Files files = {
      {"node_type", "1: CA"},
      {"node_desc", "urxe"},
      {"node_guid", GuidText(device.guid)},
      {"sys_image_guid", GuidText(device.guid)},
      {"fw_ver", device.profile.FirmwareText()},
      {"parent", port.netdev.data()},
      {"uevent", fmt::format("NAME={}", device.name.data())},
      // The stock provider binds to this, unless ours has been loaded and has bound first.
      {"device/modalias", "rdma_device:Nrxe"},
      {"ports/1/link_layer", "Ethernet"},
      {"ports/1/rate", RateText(device.profile)},
      {"ports/1/cap_mask", fmt::format("{:#010x}", device.profile.PortCapFlags())},
      {"ports/1/lid", fmt::format("{:#x}", device.profile.lid)},
      {"ports/1/lid_mask_count", "0"},
      {"ports/1/sm_lid", "0x0"},
      {"ports/1/sm_sl", "0"},
      // For how many milliseconds a counter's value is reused.
      {"ports/1/hw_counters/lifespan", "0"},
  };
  files.merge(PortFiles(port, device.profile));
  for (uint32_t i = 0; i < device.profile.pkey_tbl_len; ++i)
    files[fmt::format("ports/1/pkeys/{}", i)] = i == 0 ? "0xffff" : "0x0000";
  for (size_t i = 0; i < transport::kCounters; ++i) files[CounterFile(i)] = "0";
  return files;
}

Files UverbsFiles(const DeviceState& device) {
  const uint32_t minor = kabi::kFirstUverbsMinor + device.node;
  return {
      {"ibdev", device.name.data()},
      {"abi_version", std::to_string(kabi::kRxeAbiVersion)},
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

std::string FolderOf(const run::RunDirectory& directory, const DeviceState& device) {
  return fmt::format("{}/sys/class/infiniband/{}/", directory.path, device.name.data());
}

Result<> WriteDevice(const run::RunDirectory& directory, const DeviceState& device,
                     const PortState& port) {
  const std::string folder = FolderOf(directory, device);
  const std::string net = folder + "device/net/" + port.netdev.data();
  const std::string interface = fmt::format("/sys/class/net/{}", port.netdev.data());
  if (auto linked = WriteLink(net, interface); !linked) return linked;
  const std::string node = fmt::format("uverbs{}", device.node);
  return WriteFiles(folder, DeviceFiles(device, port))
      .and_then(
          [&] { return WriteFiles(directory.path + kVerbs + node + "/", UverbsFiles(device)); })
      .and_then([&] { return WriteFile(directory.path + kNodes + node, "", 0666); });
}

bool Holds(const std::string& path, const std::string& line) {
  std::array<char, 32> held{};
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && read(*file, held.data(), held.size() - 1) > 0 && held.data() == line + "\n";
}

}  // namespace

Result<> WriteSysfs(const run::RunDirectory& directory, const run::RunState& run) {
  const std::string& root = directory.path;
  Result<> written =
      WriteFiles(root + kVerbs, {{"abi_version", std::to_string(IB_USER_VERBS_ABI_VERSION)}})
          .and_then([&] { return WriteFiles(root + "/sys/class/misc/rdma_cm/", CmFiles()); })
          .and_then([&] { return WriteFile(root + kNodes + "rdma_cm", "", 0666); });
  if (written && run.explain) written = WriteFile(root + kExplainInRun, "");
  for (const DeviceState& device : run.Devices()) {
    if (written) written = WriteDevice(directory, device, run.port);
  }
  return written;
}

Result<> RenderPort(const run::RunDirectory& directory, const run::RunState& run,
                    const PortState& before) {
  for (const DeviceState& device : run.Devices()) {
    const Files now = PortFiles(run.port, device.profile);
    const Files old = PortFiles(before, device.profile);
    const std::string folder = FolderOf(directory, device);
    // In this order, a GID's attributes are there when it appears.
    for (const auto& [name, line] : now) {
      if (old.at(name) == line) continue;
      if (auto replaced = ReplaceFile(directory, folder + name, line); !replaced) return replaced;
    }
  }
  return {};
}

Result<> RenderCounter(const run::RunDirectory& directory, const run::RunState& run,
                       const char* path) {
  const std::string file = fs::path(path).lexically_normal();
  for (const DeviceState& device : run.Devices()) {
    const std::string folder = FolderOf(directory, device);
    for (size_t i = 0; file.starts_with(folder) && i < transport::kCounters; ++i) {
      if (file != folder + CounterFile(i)) continue;
      const std::string line =
          std::to_string(device.counters.Total(static_cast<transport::Counter>(i)));
      return Holds(file, line) ? Result<>() : ReplaceFile(directory, file, line);
    }
  }
  return {};
}

}  // namespace urxe::kernel
