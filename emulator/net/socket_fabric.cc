#include "emulator/net/socket_fabric.h"

#include "emulator/fabric/proxy.h"
#include "emulator/fabric/registry.h"
#include "emulator/net/socket_links.h"

namespace urxe::net {

Clock SocketFabric::GetClock() const {
  return [] { return std::chrono::steady_clock::now(); };
}

Result<Fabric::Membership> SocketFabric::Join(fabric::BrokerCalls* first) {
  using enum fabric::Request::Kind;
  auto joined = first != nullptr ? static_cast<fabric::BrokerClient*>(first)->JoinShard()
                                 : fabric::BrokerClient::JoinOrCreate(Id(), broker_program_);
  if (!joined) return Pass(joined);
  auto broker = std::make_unique<fabric::BrokerClient>(std::move(*joined));
  auto events = broker->Ask({kEvents});
  if (!events) return Pass(events);
  auto backlogs = broker->AskForMemory<fabric::Backlogs>(kBacklogs);
  if (!backlogs) return Pass(backlogs);
  std::optional<Mapping> directory;
  if (run_.shm_link) {
    auto opened = broker->Ask({kDirectory}).and_then([](const fabric::Response& memory) {
      return Mapping::View(*memory.fd, sizeof(fabric::ShmDirectory));
    });
    if (!opened) return Pass(opened);
    directory = std::move(*opened);
  }
  auto range = broker->Ask({kRange});
  if (!range) return Pass(range);
  auto receiver = link::UdpReceiver::Create(host_.udp_port);
  if (!receiver) return Pass(receiver);

  const uint32_t first_range = range->value;
  auto links = std::make_unique<SocketLinks>(
      host_, *broker,
      SocketLinks::Parts{std::move(events->fd), std::move(*backlogs), std::move(directory),
                         std::move(*range), std::move(*receiver)});
  return Membership{std::move(broker), std::move(links), first_range};
}

Result<Fd> SocketFabric::Publish(int records) {
  return fabric::Publish(Id(), fabric::RegistryMessage::Kind::kRecordTable, records);
}

void SocketFabric::Open() { fabric::proxy::Open(Id()); }

void SocketFabric::Close() { fabric::proxy::Close(); }

}  // namespace urxe::net
