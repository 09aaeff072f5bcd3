#include "tools/lib/launch/fabric_choice.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "emulator/kernel/emulator_api.h"
#include "tools/lib/launch/port.h"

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

std::optional<Outer> OuterRun() {
  const char* directory = std::getenv(kernel::kRunVariable);
  if (directory == nullptr) return std::nullopt;
  auto pages = run::RunDirectory{directory}.MapState();
  if (!pages) return std::nullopt;
  auto& state = pages->As<run::RunState>();
  run::HostState* host = state.Here();
  return Outer{std::move(*pages), state, host != nullptr ? *host : state.first_host};
}

std::optional<fabric::FabricId> OuterFabric() {
  const std::optional<Outer> outer = OuterRun();
  if (!outer) return std::nullopt;
  return fabric::FabricId{outer->host.netdev.data(), outer->host.udp_port};
}

std::string DefaultInterface() {
  const std::optional<Outer> outer = OuterRun();
  return outer ? outer->host.devices.front().ports.front().netdev.data() : "lo";
}

Result<BrokerClient> JoinFabric(const RunOptions& options, fabric::FabricId& place,
                                const Installation& installation) {
  const std::optional<fabric::FabricId> outer = OuterFabric();
  std::optional<uint16_t> udp_port = options.isolate ? 0 : options.port;
  if (!udp_port && outer) udp_port = outer->port;
  bool loopback = false;
  if (outer && outer->netdev == run::HostState::kEveryInterface && udp_port == outer->port) {
    place.netdev = outer->netdev;
  } else if (place.netdev != run::HostState::kEveryInterface) {
    auto interface = UsableInterface(place.netdev);
    if (!interface) return Pass(interface);
    place.netdev = interface->name;
    loopback = interface->loopback;
  }
  const auto join = [&] {
    return udp_port ? BrokerClient::JoinOrCreate({place.netdev, *udp_port}, installation.Broker())
                    : JoinDefault(place.netdev, loopback, installation.Broker(), options.explain);
  };
  auto joined = join();
  // The fabric of a run that has just ended, on other interfaces too, keeps the port for a moment.
  for (int tries = 0; tries < 10 && IsTaken(joined); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    joined = join();
  }
  if (!joined && (joined.error().error == EADDRINUSE || joined.error().error == EACCES)) {
    joined.error().cause += "; choose another with --port, or use --isolate";
  }
  if (joined) place.port = joined->Port();
  return joined;
}

}  // namespace urxe::launch
