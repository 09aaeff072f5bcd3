#include "tools/commands/cluster/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "emulator/kernel/sysfs/files.h"
#include "emulator/kernel/sysfs/mount.h"
#include "emulator/os/entropy.h"
#include "tools/commands/cluster/network.h"
#include "tools/commands/cluster/sockets.h"

namespace urxe::cluster {
namespace {

namespace fs = std::filesystem;

Result<> Bind(const std::string& source, const std::string& target) {
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0) return {};
  return Forbidden("mount " + target);
}

// In a user namespace, it may be no more lenient than the one that it covers.
Result<> MountAfresh(const char* type, const char* target) {
  struct statvfs covered {};
  statvfs(target, &covered);
  const auto has = [&](uint64_t flag) { return (covered.f_flag & flag) != 0; };
  const uint64_t flags = MS_NOSUID | MS_NODEV | MS_NOEXEC | (has(ST_RDONLY) ? MS_RDONLY : 0) |
                         (has(ST_NODIRATIME) ? MS_NODIRATIME : 0) |
                         (has(ST_NOATIME)    ? MS_NOATIME
                          : has(ST_RELATIME) ? 0
                                             : MS_STRICTATIME);
  if (mount(type, target, type, flags, nullptr) == 0) return {};
  return Forbidden(fmt::format("mount {}", target));
}

Result<> Cover(const run::RunDirectory& directory, const std::string& path, std::string_view text) {
  const std::string own = directory.path + "/covers" + path;
  return kernel::WriteFile(own, text).and_then([&] { return Bind(own, path); });
}

// The directories of runs stay, the cluster's and those around it, and whatever holds a `needed`
// path.
Result<> MountOwnShm(std::span<const fs::path> needed) {
  std::vector<std::pair<std::string, Fd>> kept;
  std::error_code ignored;
  if (!fs::is_directory("/dev/shm", ignored)) return {};
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev/shm", ignored)) {
    const auto is_inside = [&](const fs::path& path) {
      return (path / "").string().starts_with((entry.path() / "").string());
    };
    if (!entry.path().filename().string().starts_with("urxe.") &&
        std::ranges::none_of(needed, is_inside))
      continue;
    if (Fd opened(open(entry.path().c_str(), O_PATH | O_CLOEXEC)); opened)
      kept.emplace_back(entry.path(), std::move(opened));
  }
  if (mount("shm", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") != 0)
    return Forbidden("mount /dev/shm");
  for (const auto& [path, opened] : kept) {
    const std::string source = fmt::format("/proc/self/fd/{}", *opened);
    if (fs::is_directory(source, ignored)) {
      fs::create_directory(path, ignored);
    } else {
      kernel::WriteFile(path, "");
    }
    // Another run may have ended meanwhile.
    if (!Bind(source, path)) fs::remove(path, ignored);
  }
  return {};
}

std::string BootId() {
  Entropy random;
  return fmt::format("{:08x}-{:04x}-4{:03x}-8{:03x}-{:04x}{:08x}\n", random(), random() & 0xffff,
                     random() & 0xfff, random() & 0xfff, random() & 0xffff, random());
}

std::string HostsFile(std::span<const launch::Machine> machines) {
  std::string lines = "127.0.0.1 localhost\n::1 localhost ip6-localhost\n";
  // First, since a host may have the name of another's interface.
  for (size_t host = 0; host < machines.size(); ++host)
    lines += fmt::format("{} {}\n", AddressOf(host, 0), machines[host].name);
  for (size_t host = 0; host < machines.size(); ++host) {
    const launch::Machine& machine = machines[host];
    for (size_t subnet = 0; const launch::DeviceChoice& device : machine.devices) {
      for (const std::string& netdev : device.netdevs)
        lines += fmt::format("{} {}-{}\n", AddressOf(host, subnet++), machine.name, netdev);
    }
  }
  return lines;
}

// Each interface goes under its NIC's PCI function, and its files lead to the real ones.
Result<> MoveInterfaces(const run::RunDirectory& directory, const run::HostState& host) {
  const fs::path real = "/sys/devices/virtual/net";
  const std::string listed = directory.path + "/sys/class/net/";
  Result<> done = kernel::WriteLink(listed + "lo", real / "lo");
  for (const run::DeviceState& device : host.Devices()) {
    const fs::path function = fs::path(directory.path) / "sys/devices" / device.pci_path.data();
    for (const run::PortState& port : device.Ports()) {
      const fs::path folder = function / "net" / port.netdev.data();
      std::error_code ignored;
      for (const auto& file : fs::directory_iterator(real / port.netdev.data(), ignored)) {
        if (done) done = kernel::WriteLink(folder / file.path().filename(), file.path());
      }
      if (done) done = kernel::LinkTo(folder / "device", function);
      if (done) done = kernel::WriteLink(listed + port.netdev.data(), folder);
    }
  }
  return done.and_then([&] { return Bind(listed, "/sys/class/net"); });
}

}  // namespace

Result<> MountHost(const run::RunDirectory& directory, const run::HostState& host,
                   std::span<const launch::Machine> machines, std::span<const fs::path> needed) {
  const launch::Machine& machine = machines[host.index];
  if (mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return Forbidden("mount /");
  const auto bind_sockets = [&]() -> Result<> {
    if (machine.sockets == 1) return {};
    const std::string system = directory.path + "/sys/devices/system";
    return WriteSockets(system, machine.sockets)
        .and_then([&] { return Bind(system + "/cpu", "/sys/devices/system/cpu"); })
        .and_then([&] { return Bind(system + "/node", "/sys/devices/system/node"); });
  };
  return MountAfresh("proc", "/proc")
      .and_then([] { return MountAfresh("sysfs", "/sys"); })
      .and_then([&] { return MoveInterfaces(directory, host); })
      .and_then(bind_sockets)
      .and_then([&] { return Cover(directory, "/proc/sys/kernel/random/boot_id", BootId()); })
      .and_then([&] { return Cover(directory, "/etc/hosts", HostsFile(machines)); })
      .and_then([&] {
        return access("/etc/hostname", F_OK) != 0
                   ? Result<>()
                   : Cover(directory, "/etc/hostname", machine.name + "\n");
      })
      .and_then([&] { return MountOwnShm(needed); });
}

tl::unexpected<Refusal> Forbidden(std::string_view action) {
  return Forbidden(Cannot(action).value());
}

tl::unexpected<Refusal> Forbidden(Refusal refusal) {
  return tl::unexpected(kernel::WithRemedy("A cluster", std::move(refusal)));
}

}  // namespace urxe::cluster
