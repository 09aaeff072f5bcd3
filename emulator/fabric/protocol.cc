#include "emulator/fabric/protocol.h"

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace urxe::fabric {
namespace {

// One answer, with room for one descriptor.
struct Message {
  Message() = default;
  Message(const Message&) = delete;

  Answer answer{};
  iovec data{&answer, sizeof(answer)};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};

  bool Send(int connection) const {
    return sendmsg(connection, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
  }
};

}  // namespace

BrokerAddress::BrokerAddress(const Place& place) {
  address.sun_family = AF_UNIX;
  const auto name =
      fmt::format_to_n(&address.sun_path[1], sizeof(address.sun_path) - 1, "urxe/{}/{}/{}/{}",
                       kProtocolVersion, geteuid(), place.netdev, place.port);
  size = name.out - reinterpret_cast<char*>(&address);
}

bool PeerIsSameUser(int connection) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

bool SendGrant(int connection, uint32_t value, int fd) {
  Message message;
  message.answer.value = value;
  if (fd < 0) {
    message.header.msg_controllen = 0;
    return message.Send(connection);
  }
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
  return message.Send(connection);
}

bool SendRefusal(int connection, const Refusal& refusal) {
  Message message;
  message.answer.error = refusal.error;
  refusal.cause.copy(message.answer.cause.data(), message.answer.cause.size() - 1);
  message.header.msg_controllen = 0;
  return message.Send(connection);
}

Result<Grant> ReceiveAnswer(int connection) {
  Message message;
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &message.header, MSG_CMSG_CLOEXEC));
  if (size < 0 && errno == EAGAIN)
    return Refuse(ETIMEDOUT, "the fabric's broker does not answer; is it stopped?");
  if (size != sizeof(Answer))
    return Refuse(ECONNRESET, "the fabric's broker was killed; start this program afresh");
  if (message.answer.error != 0) {
    message.answer.cause.back() = '\0';
    return Refuse(message.answer.error, "{}", message.answer.cause.data());
  }
  if ((message.header.msg_flags & MSG_CTRUNC) != 0)
    return Refuse(EMFILE, "the process has no descriptor left; raise `ulimit -n`");
  int fd = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header))
    std::memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
  return Grant{message.answer.value, Fd(fd)};
}

}  // namespace urxe::fabric
