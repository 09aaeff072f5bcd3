#include "emulator/fabric/broker_client.h"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "emulator/fabric/proxy.h"

namespace urxe::fabric {
namespace {

// Each failed attempt means that a broker came or went at that very moment.
constexpr int kAttempts = 50;

auto Unanswered() { return Refuse(ETIMEDOUT, "the fabric's broker has stopped answering"); }

// Returns a connection to the new broker.
Result<Fd> StartBroker(const FabricId& place, std::string program) {
  auto pair = OpenSocketPair(SOCK_CLOEXEC);
  if (!pair) return Pass(pair);
  auto& [ours, theirs] = *pair;
  SetTimeouts(*ours);

  std::string netdev = place.netdev;
  std::string port = std::to_string(place.port);
  std::array<char*, 4> arguments{program.data(), netdev.data(), port.data(), nullptr};
  // The broker belongs to no run.
  std::string no_run = "URXE_RUN=";
  std::array<char*, 2> environment{no_run.data()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, *theirs, kFirstMemberFd);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    return Cannot("start " + program);
  }
  // It detaches at once, so that the program never finds a child of ours.
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return std::move(ours);
}

}  // namespace

Result<BrokerClient> BrokerClient::Join(const FabricId& place) {
  return proxy::Connect(BrokerAddress(place), 0, Request::Kind::kAdmitMember).and_then(Handshake);
}

Result<BrokerClient> BrokerClient::JoinOrCreate(const FabricId& place,
                                                const std::string& broker_program) {
  for (int attempt = 1;; ++attempt) {
    auto joined = Join(place);
    if (!joined && joined.error().error == ECONNREFUSED) {
      joined = StartBroker(place, broker_program).and_then(Handshake);
    }
    const bool raced =
        !joined && (joined.error().error == kTryAgain || joined.error().error == ECONNRESET);
    if (raced && attempt < kAttempts) continue;
    if (!raced || joined.error().error != kTryAgain) return joined;
    return Refuse(EADDRINUSE, "another user or program holds a socket of the fabric's broker");
  }
}

Result<BrokerClient> BrokerClient::JoinShard() const {
  auto connection = ConnectThrough(*connection_, 0, Request::Kind::kAdmitShard);
  if (!connection) return Pass(connection);
  // The process can do without, so a stopped broker is not waited for as long as otherwise.
  constexpr int kPatienceMs = 2000;
  pollfd greeted{**connection, POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&greeted, 1, kPatienceMs)) <= 0) return Unanswered();
  return Handshake(std::move(*connection));
}

Result<BrokerClient> BrokerClient::Handshake(Fd connection) {
  auto greeting = ReceiveAnswer(*connection);
  if (!greeting) return Pass(greeting);
  BrokerClient client;
  client.connection_ = std::move(connection);
  client.parked_sockets_ = std::move(greeting->fd);
  client.port_ = greeting->value;
  return client;
}

Result<Response> BrokerClient::Ask(const Request& request) {
  static_assert(std::has_unique_object_representations_v<Request>, "padding would be sent");
  // A late answer would be mistaken for the answer to this request.
  for (pollfd ready{*connection_, POLLIN}; overdue_ > 0 && poll(&ready, 1, 0) > 0; --overdue_)
    ReceiveAnswer(*connection_);
  if (overdue_ > 0) {
    // The port is to be free once the broker goes on.
    if (request.kind == Request::Kind::kUnbind &&
        SendWithFd(*connection_, std::as_bytes(std::span(&request, 1)), -1))
      ++overdue_;
    return Unanswered();
  }
  // If this fails, so does the receive, with the better message.
  TEMP_FAILURE_RETRY(send(*connection_, &request, sizeof(request), MSG_NOSIGNAL));
  auto answer = ReceiveAnswer(*connection_);
  if (!answer && answer.error().error == ETIMEDOUT) ++overdue_;
  return answer;
}

bool BrokerClient::Notify(Request::Kind kind, uint32_t id) {
  const Request notice{kind, {.id = id}};
  return SendWithFd(*connection_, std::as_bytes(std::span(&notice, 1)), -1) || errno == EPIPE;
}

bool BrokerClient::HasBroker() const {
  pollfd hang_up{*connection_};
  return poll(&hang_up, 1, 0) <= 0;
}

}  // namespace urxe::fabric
