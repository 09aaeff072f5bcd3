#include "emulator/run/run_state.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace urxe::run {

bool RunState::IsIn(const Mapping& pages) {
  return pages.Bytes().size() >= sizeof(RunState) && pages.As<RunState>().host_count != 0 &&
         pages.Bytes().size() == SizeFor(pages.As<RunState>().host_count);
}

HostState* RunState::Here() {
  if (!cluster) return &first_host;
  struct stat network {};
  if (stat("/proc/self/ns/net", &network) != 0) return nullptr;
  const auto host = std::ranges::find(Hosts(), network.st_ino, &HostState::network);
  return host != Hosts().end() ? &*host : nullptr;
}

std::optional<Attachment> RunState::Find(const wire::Address& address) {
  for (HostState& host : Hosts()) {
    if (PortState* port = host.PortAt(address))
      return Attachment{host, host.devices[port->node], *port};
  }
  return std::nullopt;
}

std::optional<QpnSpace> RunState::SpaceAt(const HostState& from, const wire::Address& address) {
  if (const std::optional<Attachment> found = Find(address)) return found->port.space;
  // Another run on loopback may have more devices, and numbers them as we do.
  if (from.Has(address)) return QpnSpace{address.bytes.back()};
  return std::nullopt;
}

Result<Fd> RunDirectory::CreateState(uint32_t hosts) const {
  Fd file(open(StateFile().c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || flock(*file, LOCK_SH) != 0) return Cannot("create " + StateFile());
  if (auto sized = Resize(*file, static_cast<off_t>(RunState::SizeFor(hosts))); !sized)
    return Pass(sized);
  // Each host takes its own, for as many devices as it has.
  if (auto reserved = Reserve(*file, 0, sizeof(RunState) - sizeof(HostState)); !reserved)
    return Pass(reserved);
  if (pwrite(*file, &hosts, sizeof(hosts), 0) < 0) return Cannot("write " + StateFile());
  return file;
}

Result<Fd> RunDirectory::OpenState() const {
  Fd file(open(StateFile().c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return Cannot("open " + StateFile());
  return file;
}

Result<Mapping> RunDirectory::MapState() const {
  auto file = OpenState();
  if (!file) return Pass(file);
  if (flock(**file, LOCK_SH | LOCK_NB) != 0) return Cannot("open " + StateFile());
  return run::MapState(**file);
}

Result<Mapping> MapState(int file) {
  struct stat status {};
  if (fstat(file, &status) != 0) return Cannot("read a run's state");
  auto pages = Mapping::Shared(file, 0, status.st_size);
  if (status.st_size == 0 || (pages && !RunState::IsIn(*pages)))
    return Refuse(EPROTO, "another version of urxe started this run");
  return pages;
}

}  // namespace urxe::run
