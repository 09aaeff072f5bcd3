#include "tools/lib/launch/fabric_choice.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "emulator/kernel/emulator_api.h"

namespace urxe::cli {
namespace {

using fabric::Membership;

bool IsTaken(const Result<Membership>& joined) {
  return !joined && joined.error().error == EADDRINUSE;
}

// On loopback no peer needs the standard port, so another user or rdma_rxe may have it.
Result<Membership> JoinDefault(const std::string& netdev, bool loopback, const std::string& broker,
                               bool explain) {
  const fabric::Place standard{netdev, wire::kRoceV2Port};
  if (!loopback) return Membership::JoinOrFound(standard, broker);
  const fabric::Place fallback{netdev, PortOfUser()};
  // A fabric that is running comes first, even if the standard port has become free since.
  if (auto joined = Membership::Join(standard)) return joined;
  if (auto joined = Membership::Join(fallback)) return joined;
  auto founded = Membership::JoinOrFound(standard, broker);
  if (!IsTaken(founded)) return founded;
  if (explain)
    fmt::print(stderr, "urxe: {}; using port {}\n", founded.error().cause, fallback.port);
  return Membership::JoinOrFound(fallback, broker);
}

}  // namespace

// Below the ports that the kernel hands out by itself.
uint16_t PortOfUser() { return 20000 + geteuid() % 10000; }

std::optional<Mapping> OuterRun() {
  const char* directory = std::getenv(syscalls::kRunVariable);
  if (directory == nullptr) return std::nullopt;
  auto state = device::RunDirectory{directory}.MapState();
  if (!state) return std::nullopt;
  return std::move(*state);
}

std::optional<fabric::Place> OuterFabric() {
  const std::optional<Mapping> state = OuterRun();
  if (!state) return std::nullopt;
  const device::PortState& port = state->As<device::RunState>().port;
  return fabric::Place{port.netdev.data(), port.udp_port};
}

Result<Membership> JoinFabric(const RunOptions& options, const std::optional<fabric::Place>& outer,
                              const device::PortState& port, const Installation& installation) {
  const std::string netdev = port.netdev.data();
  std::optional<uint16_t> udp_port = options.isolate ? 0 : options.port;
  if (!udp_port && outer) udp_port = outer->port;
  auto joined = udp_port
                    ? Membership::JoinOrFound({netdev, *udp_port}, installation.Broker())
                    : JoinDefault(netdev, port.loopback, installation.Broker(), options.explain);
  if (!joined && (joined.error().error == EADDRINUSE || joined.error().error == EACCES)) {
    joined.error().cause += "; choose another with --port, or use --isolate";
  }
  return joined;
}

}  // namespace urxe::cli
