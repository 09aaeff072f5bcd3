#include "emulator/syscalls/sysfs.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "emulator/syscalls/emulator_api.h"
#include "kabi/rxe.h"
#include "kabi/ucma.h"
#include "kabi/uverbs.h"
#include "kabi/verbs.h"

namespace urxe::syscalls {
namespace {

namespace fs = std::filesystem;
using device::DeviceState;
using device::PortState;

// Paths within one folder, and their one line.
using Files = std::vector<std::pair<std::string, std::string>>;

Result<> WriteFile(const fs::path& path, std::string_view text, mode_t mode = 0444) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file || write(*file, text.data(), text.size()) != std::ssize(text))
    return Cannot("write " + path.string());
  return {};
}

Result<> WriteFiles(const fs::path& folder, const Files& files) {
  for (const auto& [name, line] : files) {
    if (auto written = WriteFile(folder / name, line + "\n"); !written) return written;
  }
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

Files DeviceFiles(const DeviceState& device, const PortState& port) {
  Files files = {
      {"node_type", "1: CA"},
      {"node_desc", "urxe"},
      {"node_guid", GuidText(device.guid)},
      {"sys_image_guid", GuidText(device.guid)},
      {"fw_ver", "0.0.0"},
      {"parent", port.netdev.data()},
      {"uevent", fmt::format("NAME={}", device.name.data())},
      // The stock provider binds to this, unless ours has been loaded and has bound first.
      {"device/modalias", "rdma_device:Nrxe"},
      {"ports/1/state", port.up ? "4: ACTIVE" : "1: DOWN"},
      {"ports/1/phys_state", port.up ? "5: LinkUp" : "3: Disabled"},
      {"ports/1/link_layer", "Ethernet"},
      {"ports/1/rate", "100 Gb/sec (4X EDR)"},
      {"ports/1/cap_mask", fmt::format("{:#010x}", kabi::kPortIpBasedGids)},
      {"ports/1/lid", "0x0"},
      {"ports/1/lid_mask_count", "0"},
      {"ports/1/sm_lid", "0x0"},
      {"ports/1/sm_sl", "0"},
      {"ports/1/pkeys/0", "0xffff"},
  };
  for (size_t i = 0; i < port.gids.size(); ++i) {
    const bool used = !port.gids[i].IsUnspecified();
    files.emplace_back(fmt::format("ports/1/gids/{}", i), GidText(port.gids[i]));
    // The kernel fails the read for an unused entry, which libibverbs takes to mean version 1.
    files.emplace_back(fmt::format("ports/1/gid_attrs/types/{}", i),
                       used ? "RoCE v2" : "IB/RoCE v1");
    if (used) files.emplace_back(fmt::format("ports/1/gid_attrs/ndevs/{}", i), port.netdev.data());
  }
  for (const std::string_view counter : transport::kCounterNames) {
    files.emplace_back(fmt::format("ports/1/hw_counters/{}", counter), "0");
  }
  return files;
}

std::string NodeName(uint32_t node) { return fmt::format("uverbs{}", node); }

// libibverbs lists devices as the file system lists their nodes, and programs take the first.
void AssignNodes(const fs::path& verbs, std::span<DeviceState> devices) {
  std::map<fs::path, uint32_t> nodes;
  for (uint32_t node = 0; node < devices.size(); ++node) {
    fs::create_directory(verbs / NodeName(node));
    nodes[NodeName(node)] = node;
  }
  auto device = devices.begin();
  for (const fs::path& entry : fs::directory_iterator(verbs)) {
    if (nodes.contains(entry.filename())) (device++)->node = nodes[entry.filename()];
  }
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

fs::path FolderOf(const device::RunDirectory& directory, const DeviceState& device) {
  return fs::path(directory.path) / "sys/class/infiniband" / device.name.data();
}

bool Holds(const fs::path& path, std::string_view text) {
  std::array<char, 32> held{};
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && read(*file, held.data(), held.size() - 1) > 0 && held.data() == text;
}

}  // namespace

Result<> WriteSysfs(const device::RunDirectory& directory, device::RunState& run) {
  const fs::path root = directory.path;
  const fs::path verbs = root / "sys/class/infiniband_verbs";
  Result<> written =
      WriteFiles(verbs, {{"abi_version", std::to_string(IB_USER_VERBS_ABI_VERSION)}});
  if (written) AssignNodes(verbs, run.Devices());
  if (written && run.explain) written = WriteFile(directory.path + kExplainInRun, "");
  const Files cm = {{"abi_version", std::to_string(RDMA_USER_CM_ABI_VERSION)},
                    {"dev", fmt::format("{}:{}", kabi::kMiscMajor, kabi::kRdmaCmMinor)}};
  written = written.and_then([&] { return WriteFiles(root / "sys/class/misc/rdma_cm", cm); })
                .and_then([&] { return WriteFile(root / "dev/infiniband/rdma_cm", "", 0666); });
  for (const DeviceState& device : run.Devices()) {
    const std::string node = NodeName(device.node);
    written = written
                  .and_then([&] {
                    return WriteFiles(FolderOf(directory, device), DeviceFiles(device, run.port));
                  })
                  .and_then([&] { return WriteFiles(verbs / node, UverbsFiles(device)); })
                  .and_then([&] { return WriteFile(root / "dev/infiniband" / node, "", 0666); });
  }
  return written;
}

Result<> RenderCounters(const device::RunDirectory& directory, const device::RunState& run) {
  const fs::path draft = fs::path(directory.path) / fmt::format("counter.{}", gettid());
  for (const DeviceState& device : run.Devices()) {
    for (size_t i = 0; i < transport::kCounterNames.size(); ++i) {
      const fs::path path =
          FolderOf(directory, device) / "ports/1/hw_counters" / transport::kCounterNames[i];
      const std::string text =
          fmt::format("{}\n", device.counters.Total(static_cast<transport::Counter>(i)));
      if (Holds(path, text)) continue;
      if (auto written = WriteFile(draft, text); !written) return written;
      if (rename(draft.c_str(), path.c_str()) != 0) return Cannot("write " + path.string());
    }
  }
  return {};
}

}  // namespace urxe::syscalls
