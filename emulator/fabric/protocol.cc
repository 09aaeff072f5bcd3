#include "emulator/fabric/protocol.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

namespace urxe::fabric {
namespace {

// One message, with room for one descriptor.
struct Envelope {
  explicit Envelope(std::span<const std::byte> message)
      : data{const_cast<std::byte*>(message.data()), message.size()} {}
  Envelope(const Envelope&) = delete;

  iovec data;
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

Event Event::Of(const wire::Route& route, wire::Bytes cm_packet) {
  Event event{.route = route,
              .size = static_cast<uint16_t>(std::min(cm_packet.size(), wire::kCmPacketSize))};
  std::ranges::copy(cm_packet.first(event.size), event.packet.begin());
  return event;
}

link::Frame Event::AsFrame() const {
  return {.route = route,
          .packet = wire::Bytes(packet).first(std::min<size_t>(size, packet.size())),
          .listener = id,
          .late = late != 0};
}

BrokerAddress::BrokerAddress(const FabricId& place, std::string_view suffix) {
  address.sun_family = AF_UNIX;
  const auto name =
      fmt::format_to_n(&address.sun_path[1], sizeof(address.sun_path) - 1, "urxe/{}/{}/{}/{}{}",
                       kProtocolVersion, geteuid(), place.netdev, place.port, suffix);
  size = name.out - reinterpret_cast<char*>(&address);
}

bool PeerIsSameUser(int connection) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

Fd AcceptSameUser(int listener) {
  Fd connection(accept(listener, nullptr, nullptr));
  return connection && PeerIsSameUser(*connection) ? std::move(connection) : Fd();
}

void SetTimeouts(int connection) {
  constexpr timeval kTimeout{.tv_sec = 20};
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &kTimeout, sizeof(kTimeout));
  setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &kTimeout, sizeof(kTimeout));
}

Result<Fd> Connect(const BrokerAddress& address, int flags) {
  Fd connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
  if (!connection) return Cannot("open a socket");
  SetTimeouts(*connection);
  if (TEMP_FAILURE_RETRY(connect(*connection, address.Get(), address.size)) != 0)
    return Cannot("reach the fabric's broker");
  if (!PeerIsSameUser(*connection))
    return Refuse(EADDRINUSE, "another user poses as the broker of the UDP port");
  return connection;
}

Result<Fd> ConnectThrough(int connection, int flags, Request::Kind admit) {
  auto pair = OpenSocketPair(SOCK_CLOEXEC | flags);
  if (!pair) return Pass(pair);
  auto& [ours, theirs] = *pair;
  SetTimeouts(*ours);
  const Request request{admit};
  if (!SendWithFd(connection, std::as_bytes(std::span(&request, 1)), *theirs))
    return Cannot("reach the fabric's broker");
  return std::move(ours);
}

Result<std::array<Fd, 2>> OpenSocketPair(int flags) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | flags, 0, pair.data()) != 0)
    return Cannot("open a socket");
  return std::array{Fd(pair[0]), Fd(pair[1])};
}

bool SendWithFd(int connection, std::span<const std::byte> message, int fd) {
  Envelope envelope(message);
  if (fd < 0) {
    envelope.header.msg_controllen = 0;
  } else {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    *rights = {CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
  }
  return sendmsg(connection, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

Result<Fd> ReceiveWithFd(int connection, std::span<std::byte> message) {
  Envelope envelope(message);
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &envelope.header, MSG_CMSG_CLOEXEC));
  if (size < 0 && errno == EAGAIN)
    return Refuse(ETIMEDOUT, "the fabric's broker does not answer; is it stopped?");
  if (size != std::ssize(message))
    return Refuse(ECONNRESET, "the fabric's broker was killed; start this program afresh");
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0)
    return Refuse(EMFILE, "the process has no descriptor left; raise `ulimit -n`");
  int fd = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header))
    std::memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
  return Fd(fd);
}

bool SendResponse(int connection, uint32_t value, int fd) {
  const Answer answer{.value = value};
  return SendWithFd(connection, std::as_bytes(std::span(&answer, 1)), fd);
}

bool SendRefusal(int connection, const Refusal& refusal) {
  Answer answer{.error = refusal.error};
  refusal.cause.copy(answer.cause.data(), answer.cause.size() - 1);
  return SendWithFd(connection, std::as_bytes(std::span(&answer, 1)), -1);
}

Result<Response> ReceiveAnswer(int connection) {
  Answer answer{};
  auto fd = ReceiveWithFd(connection, std::as_writable_bytes(std::span(&answer, 1)));
  if (!fd) return Pass(fd);
  answer.cause.back() = '\0';
  if (answer.error != 0) return Refuse(answer.error, "{}", answer.cause.data());
  return Response{answer.value, std::move(*fd)};
}

}  // namespace urxe::fabric
