#include "emulator/fabric/broker_client.h"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "emulator/fabric/pending_acks.h"
#include "emulator/fabric/pending_disconnects.h"
#include "emulator/fabric/proxy.h"
#include "emulator/fabric/qpn_history.h"
#include "emulator/fabric/remote_qps.h"
#include "emulator/link/shm_ring.h"

namespace urxe::fabric {
namespace {

// Each failed attempt means that a broker came or went at that very moment.
constexpr int kAttempts = 50;

// Returns a connection to the new broker.
Result<Fd> StartBroker(const Place& place, std::string program) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()) != 0)
    return Cannot("open a socket");
  Fd ours(pair[0]);
  const Fd theirs(pair[1]);
  LimitWaiting(*ours);

  std::string netdev = place.netdev;
  std::string port = std::to_string(place.port);
  std::array<char*, 4> arguments{program.data(), netdev.data(), port.data(), nullptr};
  std::array<char*, 1> no_environment{};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, *theirs, kFirstMemberFd);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(),
                                no_environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    return Cannot("start " + program);
  }
  // It detaches at once, so that the program never finds a child of ours.
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return ours;
}

}  // namespace

Result<BrokerClient> BrokerClient::Join(const Place& place) {
  return proxy::Connect(BrokerAddress(place), 0, Request::Kind::kAdmitMember).and_then(Greet);
}

Result<BrokerClient> BrokerClient::JoinOrFound(const Place& place,
                                               const std::string& broker_program) {
  for (int attempt = 1;; ++attempt) {
    auto joined = Join(place);
    if (!joined && joined.error().error == ECONNREFUSED) {
      joined = StartBroker(place, broker_program).and_then(Greet);
    }
    const bool raced =
        !joined && (joined.error().error == kTryAgain || joined.error().error == ECONNRESET);
    if (raced && attempt < kAttempts) continue;
    if (!raced || joined.error().error != kTryAgain) return joined;
    return Refuse(EADDRINUSE, "another user or program holds a socket of the fabric's broker");
  }
}

Result<BrokerClient> BrokerClient::Greet(Fd connection) {
  auto greeting = ReceiveAnswer(*connection);
  if (!greeting) return Pass(greeting);
  BrokerClient membership;
  membership.connection_ = std::move(connection);
  membership.parked_sockets_ = std::move(greeting->fd);
  membership.port_ = greeting->value;
  return membership;
}

Result<Grant> BrokerClient::Ask(const Request& request) {
  static_assert(std::has_unique_object_representations_v<Request>, "padding would be sent");
  if (out_of_step_) return Refuse(ETIMEDOUT, "the fabric's broker has stopped answering");
  // If this fails, so does the receive, with the better message.
  send(*connection_, &request, sizeof(request), MSG_NOSIGNAL);
  auto answer = ReceiveAnswer(*connection_);
  // A late answer would be taken for that to the next request.
  if (!answer && answer.error().error == ETIMEDOUT) out_of_step_ = true;
  return answer;
}

Result<Mapping> BrokerClient::AskForMemory(const Request& request, size_t size) {
  auto memory = Ask(request);
  if (!memory) return Pass(memory);
  return Mapping::Shared(*memory->fd, 0, size);
}

bool BrokerClient::HasBroker() const {
  pollfd hang_up{*connection_};
  return poll(&hang_up, 1, 0) <= 0;
}

Result<Mapping> BrokerClient::OpenQpnHistory(uint32_t range) {
  return AskForMemory({Request::Kind::kQpnHistory, {.id = range}}, sizeof(QpnHistory));
}

Result<Mapping> BrokerClient::OpenPendingAcks() {
  return AskForMemory({Request::Kind::kPendingAcks}, sizeof(PendingAcks));
}

Result<Mapping> BrokerClient::OpenPendingDisconnects() {
  return AskForMemory({Request::Kind::kPendingDisconnects}, sizeof(PendingDisconnects));
}

Result<Mapping> BrokerClient::OpenRemoteQps() {
  return AskForMemory({Request::Kind::kRemoteQps}, sizeof(RemoteQps));
}

Result<Fd> BrokerClient::OpenMailbox() {
  return Ask({Request::Kind::kMailbox}).map([](Grant mailbox) { return std::move(mailbox.fd); });
}

Result<Mapping> BrokerClient::OpenDirectory() {
  return Ask({Request::Kind::kDirectory}).and_then([](const Grant& directory) {
    return Mapping::View(*directory.fd, sizeof(ShmDirectory));
  });
}

Result<Mapping> BrokerClient::OfferRing(ShmPeer reader) {
  return AskForMemory({Request::Kind::kOfferRing, {.id = static_cast<uint32_t>(reader)}},
                      sizeof(link::ShmRing));
}

Result<BrokerClient::Offer> BrokerClient::FetchRing() {
  auto ring = Ask({Request::Kind::kFetchRing});
  if (!ring) return Pass(ring);
  return Mapping::Shared(*ring->fd, 0, sizeof(link::ShmRing)).map([&](Mapping memory) {
    return Offer{ShmPeer{ring->value}, std::move(memory)};
  });
}

Result<Fd> BrokerClient::SocketOf(uint32_t range) {
  return Ask({Request::Kind::kSocket, {.id = range}}).map([](Grant socket) {
    return std::move(socket.fd);
  });
}

Result<uint16_t> BrokerClient::Bind(const Binding& binding) {
  return Ask({Request::Kind::kBind, binding}).map([](const Grant& port) {
    return static_cast<uint16_t>(port.value);
  });
}

}  // namespace urxe::fabric
