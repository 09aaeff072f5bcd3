#include "emulator/run/run_state.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <functional>

#include "kabi/verbs.h"

namespace urxe::run {

void Accumulate(Totals& sum, const Totals& more) {
  std::ranges::transform(sum, more, sum.begin(), std::plus());
}

uint64_t Counters::Total(transport::Counter counter) const {
  uint64_t total = 0;
  for (const Stripe& stripe : stripes_) total += stripe.values[static_cast<size_t>(counter)];
  return total;
}

Totals Counters::All() const {
  Totals totals{};
  for (size_t i = 0; i < totals.size(); ++i) totals[i] = Total(static_cast<transport::Counter>(i));
  return totals;
}

uint8_t PortState::State() const { return up ? kabi::kPortActive : kabi::kPortDown; }

uint8_t PortState::PhysicalState() const {
  constexpr uint8_t kPolling = 2;
  if (awaits_carrier) return kPolling;
  return up ? kabi::kPhysicalLinkUp : kabi::kPhysicalDisabled;
}

uint8_t PortState::ActiveMtu(const Profile& profile) const {
  // IPv6, UDP, BTH, XRCETH, RETH, immediate data and ICRC.
  constexpr uint32_t kOverhead = 40 + 8 + 12 + 4 + 16 + 4 + 4;
  const uint32_t longest = std::min<uint32_t>(netdev_mtu, profile.link_mtu);
  uint8_t mtu = profile.max_mtu;
  while (mtu > kabi::kMtu256 && (128U << mtu) + kOverhead > longest) --mtu;
  return mtu;
}

std::optional<uint8_t> PortState::GidIndex(const wire::Address& address) const {
  const auto* gid = std::ranges::find(gids, address);
  if (gid == gids.end() || address.IsUnspecified()) return std::nullopt;
  return gid - gids.begin();
}

Result<Fd> RunDirectory::CreateState() const {
  Fd file(open(StateFile().c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || flock(*file, LOCK_SH) != 0) return Cannot("create " + StateFile());
  if (auto sized = Resize(*file, sizeof(RunState)); !sized) return Pass(sized);
  return file;
}

Result<Fd> RunDirectory::OpenState() const {
  Fd file(open(StateFile().c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return Cannot("open " + StateFile());
  return file;
}

Result<Mapping> RunDirectory::MapState() const {
  auto opened = OpenState();
  if (!opened) return Pass(opened);
  const Fd& file = *opened;
  struct stat status {};
  if (flock(*file, LOCK_SH | LOCK_NB) != 0 || fstat(*file, &status) != 0) {
    return Cannot("open " + StateFile());
  }
  if (status.st_size != sizeof(RunState))
    return Refuse(EPROTO, "another version of urxe started this run");
  return Mapping::Shared(*file, 0, sizeof(RunState));
}

}  // namespace urxe::run
