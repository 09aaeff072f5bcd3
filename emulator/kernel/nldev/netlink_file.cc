#include "emulator/kernel/nldev/netlink_file.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <vector>

#include "emulator/kernel/nldev/nldev.h"
#include "emulator/memory/user_struct.h"

namespace urxe::kernel {
namespace {

// What a socket's buffer holds by default.
constexpr size_t kLargestRequest = 212'992;

uintptr_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <typename T>
bool Load(uintptr_t from, T& value) {
  const std::optional<T> loaded = memory::LoadStruct<T>(from);
  if (loaded) value = *loaded;
  return loaded.has_value();
}

// These return 0 or minus an errno.

long LoadAddress(uintptr_t from, socklen_t size, sockaddr_nl& address) {
  if (size < sizeof(address)) return -EINVAL;
  if (!Load(from, address)) return -EFAULT;
  return address.nl_family == AF_NETLINK ? 0 : -EINVAL;
}

long CheckIsKernel(uintptr_t address, socklen_t size) {
  sockaddr_nl peer{};
  if (const long failed = LoadAddress(address, size, peer)) return failed;
  return peer.nl_pid == 0 && peer.nl_groups == 0 ? 0 : -EPERM;
}

long LoadMessage(uintptr_t from, msghdr& header, std::vector<iovec>& parts) {
  if (!Load(from, header)) return -EFAULT;
  if (header.msg_iovlen > UIO_MAXIOV) return -EMSGSIZE;
  parts.resize(header.msg_iovlen);
  return memory::Load(AddressOf(header.msg_iov), std::as_writable_bytes(std::span(parts)))
             ? 0
             : -EFAULT;
}

// How much of `size` bytes the parts hold.
size_t Fitting(size_t size, std::span<const iovec> parts) {
  size_t rest = size;
  for (const iovec& part : parts) rest -= std::min(rest, part.iov_len);
  return size - rest;
}

}  // namespace

long NetlinkFile::Bind(uintptr_t address, socklen_t size) {
  sockaddr_nl wanted{};
  if (const long failed = LoadAddress(address, size, wanted)) return failed;
  if (port_id_ != 0 && port_id_ != wanted.nl_pid) return -EINVAL;
  Bound(wanted.nl_pid);
  return 0;
}

long NetlinkFile::Connect(uintptr_t address, socklen_t size) {
  if (const long failed = CheckIsKernel(address, size)) return failed;
  Bound();
  return 0;
}

long NetlinkFile::GetName(uintptr_t address, uintptr_t size) {
  const sockaddr_nl name{.nl_family = AF_NETLINK, .nl_pid = port_id_};
  socklen_t room = 0;
  const bool stored = Load(size, room) && memory::StoreCut({address, room}, name) &&
                      memory::StoreCut({size, sizeof(room)}, socklen_t{sizeof(name)});
  return stored ? 0 : -EFAULT;
}

long NetlinkFile::SetOption(int name, uintptr_t value, socklen_t size) {
  int on = 0;
  if (size >= sizeof(on) && !Load(value, on)) return -EFAULT;
  switch (name) {
    case NETLINK_CAP_ACK:
      capped_acks_ = on != 0;
      return 0;
    // Nothing that we send depends on these.
    case NETLINK_EXT_ACK:
    case NETLINK_GET_STRICT_CHK:
    case NETLINK_NO_ENOBUFS:
    case NETLINK_BROADCAST_ERROR:
    case NETLINK_ADD_MEMBERSHIP:
    case NETLINK_DROP_MEMBERSHIP:
      return 0;
    default:
      return -ENOPROTOOPT;
  }
}

long NetlinkFile::SendMessage(uintptr_t message) {
  msghdr header{};
  std::vector<iovec> parts;
  if (const long failed = LoadMessage(message, header, parts)) return failed;
  if (header.msg_name != nullptr && header.msg_namelen != 0) {
    if (const long failed = CheckIsKernel(AddressOf(header.msg_name), header.msg_namelen))
      return failed;
  }
  return Send(parts);
}

long NetlinkFile::ReceiveMessage(uintptr_t message, int flags) {
  msghdr header{};
  std::vector<iovec> parts;
  if (const long failed = LoadMessage(message, header, parts)) return failed;
  const long size = Receive(parts, flags);
  if (size < 0) return size;
  const auto stored = static_cast<long>(Fitting(size, parts));
  if (header.msg_name != nullptr) {
    const sockaddr_nl kernel{.nl_family = AF_NETLINK};
    if (!memory::StoreCut({AddressOf(header.msg_name), header.msg_namelen}, kernel)) return -EFAULT;
    header.msg_namelen = sizeof(kernel);
  }
  header.msg_controllen = 0;
  header.msg_flags = stored < size ? MSG_TRUNC : 0;
  if (!memory::StoreCut({message, sizeof(header)}, header)) return -EFAULT;
  return (flags & MSG_TRUNC) != 0 ? size : stored;
}

long NetlinkFile::Read(uintptr_t buffer, size_t size) {
  if (size == 0) return 0;
  const iovec part{reinterpret_cast<void*>(buffer), size};
  const long whole = Receive({&part, 1}, 0);
  return whole < 0 ? whole : static_cast<long>(Fitting(whole, {&part, 1}));
}

long NetlinkFile::Write(int /*fd*/, uintptr_t buffer, size_t size) {
  const iovec part{reinterpret_cast<void*>(buffer), size};
  return Send({&part, 1});
}

std::optional<int> NetlinkFile::AfterForkInChild() {
  event_socket_.AfterForkInChild();
  return event_socket_.Socket();
}

uint32_t NetlinkFile::Bound(uint32_t wanted) {
  uint32_t none = 0;
  port_id_.compare_exchange_strong(none, wanted != 0 ? wanted : getpid());
  return port_id_;
}

long NetlinkFile::Send(std::span<const iovec> parts) {
  const size_t size = Fitting(kLargestRequest + 1, parts);
  if (size > kLargestRequest) return -EMSGSIZE;
  if (size == 0) return -ENODATA;
  std::vector<std::byte> requests(size);
  std::span rest(requests);
  for (const iovec& part : parts) {
    if (!memory::Load(AddressOf(part.iov_base), rest.first(part.iov_len))) return -EFAULT;
    rest = rest.subspan(part.iov_len);
  }

  // Without the lock: a request may wait for the broker.
  Datagrams answers;
  for (size_t at = 0; at + sizeof(nlmsghdr) <= size;) {
    auto& request = *reinterpret_cast<nlmsghdr*>(&requests[at]);
    if (request.nlmsg_len < sizeof(request) || request.nlmsg_len > size - at) break;
    Answer(request, answers);
    at += NLMSG_ALIGN(request.nlmsg_len);
  }
  const process::ProcessLock::Held held(process_.Lock());
  std::ranges::move(answers, std::back_inserter(answers_));
  event_socket_.Show(answers_.size());
  return static_cast<long>(size);
}

void NetlinkFile::Answer(nlmsghdr& request, Datagrams& answers) {
  NetlinkReply reply(request, Bound(), answers);
  const bool asks =
      (request.nlmsg_flags & NLM_F_REQUEST) != 0 && request.nlmsg_type >= NLMSG_MIN_TYPE;
  const auto [result, dumped] = asks ? AnswerNldev(run_, host_, request, reply) : NldevOutcome();
  if (!result) process_.CmDevice().Explain(std::nullopt, run::Verb::kNetlink, result.error());
  const int error = result ? 0 : result.error().error;
  if (dumped) {
    reply.Done(error);
  } else if (error != 0 || (request.nlmsg_flags & NLM_F_ACK) != 0) {
    reply.Acknowledge(error, capped_acks_);
  }
  reply.End();
}

long NetlinkFile::Receive(std::span<const iovec> parts, int flags) {
  const process::ProcessLock::Held held(process_.Lock());
  if (answers_.empty()) {
    event_socket_.Show(0);
    return (flags & MSG_DONTWAIT) == 0 && event_socket_.Blocks() ? kWouldBlock : -EAGAIN;
  }
  std::span<const std::byte> rest = answers_.front();
  const long size = std::ssize(rest);
  bool stored = true;
  for (const iovec& part : parts) {
    const size_t taken = std::min(part.iov_len, rest.size());
    stored = stored && memory::Store(AddressOf(part.iov_base), rest.first(taken));
    rest = rest.subspan(taken);
  }
  if ((flags & MSG_PEEK) == 0) {
    answers_.pop_front();
    event_socket_.Show(answers_.size());
  }
  return stored ? size : -EFAULT;
}

}  // namespace urxe::kernel
