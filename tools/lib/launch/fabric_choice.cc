#include "tools/lib/launch/fabric_choice.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "emulator/kernel/emulator_api.h"

namespace urxe::launch {
namespace {

using fabric::BrokerClient;

bool IsTaken(const Result<BrokerClient>& joined) {
  return !joined && joined.error().error == EADDRINUSE;
}

// On loopback no peer needs the standard port, so another user or rdma_rxe may have it.
Result<BrokerClient> JoinDefault(const std::string& netdev, bool loopback,
                                 const std::string& broker, bool explain) {
  const fabric::FabricId standard{netdev, wire::kRoceV2Port};
  if (!loopback) return BrokerClient::JoinOrCreate(standard, broker);
  const fabric::FabricId fallback{netdev, PortOfUser()};
  // A fabric that is running comes first, even if the standard port has become free since.
  if (auto joined = BrokerClient::Join(standard)) return joined;
  if (auto joined = BrokerClient::Join(fallback)) return joined;
  auto founded = BrokerClient::JoinOrCreate(standard, broker);
  if (!IsTaken(founded)) return founded;
  if (explain)
    fmt::print(stderr, "urxe: {}; using port {}\n", founded.error().cause, fallback.port);
  return BrokerClient::JoinOrCreate(fallback, broker);
}

}  // namespace

// Below the ports that the kernel hands out by itself.
uint16_t PortOfUser() { return 20000 + geteuid() % 10000; }

std::optional<Mapping> OuterRun() {
  const char* directory = std::getenv(kernel::kRunVariable);
  if (directory == nullptr) return std::nullopt;
  auto state = run::RunDirectory{directory}.MapState();
  if (!state) return std::nullopt;
  return std::move(*state);
}

std::optional<fabric::FabricId> OuterFabric() {
  const std::optional<Mapping> state = OuterRun();
  if (!state) return std::nullopt;
  const run::PortState& port = state->As<run::RunState>().port;
  return fabric::FabricId{port.netdev.data(), port.udp_port};
}

Result<BrokerClient> JoinFabric(const RunOptions& options,
                                const std::optional<fabric::FabricId>& outer,
                                const run::PortState& port, const Installation& installation) {
  const std::string netdev = port.netdev.data();
  std::optional<uint16_t> udp_port = options.isolate ? 0 : options.port;
  if (!udp_port && outer) udp_port = outer->port;
  auto joined = udp_port
                    ? BrokerClient::JoinOrCreate({netdev, *udp_port}, installation.Broker())
                    : JoinDefault(netdev, port.loopback, installation.Broker(), options.explain);
  if (!joined && (joined.error().error == EADDRINUSE || joined.error().error == EACCES)) {
    joined.error().cause += "; choose another with --port, or use --isolate";
  }
  return joined;
}

}  // namespace urxe::launch
