#include "emulator/link/udp_receiver.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <linux/sock_diag.h>

#include "emulator/wire/icrc.h"
#include "emulator/wire/packet.h"

namespace urxe::link {
namespace {

// Few, so that ACKs leave before a small window has run dry.
constexpr size_t kBatchesAtOnce = 4;
constexpr size_t kBufferSize = 64 << 10;

// What a msghdr points to.
struct Message {
  union {
    sockaddr_in v4;
    sockaddr_in6 v6;
  } source;
  iovec data;
  alignas(cmsghdr)
      std::array<std::byte, CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(in_pktinfo)) +
                                3 * CMSG_SPACE(sizeof(int))> control;
};

template <typename T>
T ValueOf(const cmsghdr* option) {
  T value;
  std::memcpy(&value, CMSG_DATA(option), sizeof(T));
  return value;
}

void Deliver(const Message& message, mmsghdr& received, uint16_t port, Listener& listener) {
  const bool v4 = message.source.v4.sin_family == AF_INET;
  wire::Envelope envelope{.source = v4 ? wire::Address::FromV4(&message.source.v4.sin_addr)
                                       : wire::Address::FromV6(&message.source.v6.sin6_addr),
                          .source_port = ntohs(message.source.v4.sin_port),
                          .destination_port = port};
  size_t segment_size = received.msg_len;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 0;
  int interface = 0;
  for (cmsghdr* option = CMSG_FIRSTHDR(&received.msg_hdr); option != nullptr;
       option = CMSG_NXTHDR(&received.msg_hdr, option)) {
    const auto is = [&](int level, int type) {
      return option->cmsg_level == level && option->cmsg_type == type;
    };
    if (is(IPPROTO_UDP, UDP_GRO)) {
      segment_size = ValueOf<int>(option);
    } else if (is(IPPROTO_IP, IP_TOS)) {
      traffic_class = ValueOf<uint8_t>(option);
    } else if (is(IPPROTO_IPV6, IPV6_TCLASS)) {
      traffic_class = ValueOf<int>(option);
    } else if (is(IPPROTO_IP, IP_TTL) || is(IPPROTO_IPV6, IPV6_HOPLIMIT)) {
      hop_limit = ValueOf<int>(option);
    } else if (is(IPPROTO_IP, IP_PKTINFO)) {
      const auto arrival = ValueOf<in_pktinfo>(option);
      envelope.destination = wire::Address::FromV4(&arrival.ipi_addr);
      interface = arrival.ipi_ifindex;
    } else if (is(IPPROTO_IPV6, IPV6_PKTINFO)) {
      const auto arrival = ValueOf<in6_pktinfo>(option);
      envelope.destination = wire::Address::FromV6(&arrival.ipi6_addr);
      interface = static_cast<int>(arrival.ipi6_ifindex);
    }
  }

  const wire::Route route{envelope.source, envelope.destination, traffic_class, hop_limit};
  wire::Bytes rest(static_cast<const std::byte*>(message.data.iov_base), received.msg_len);
  do {
    const wire::Bytes datagram = rest.first(std::min(segment_size, rest.size()));
    if (datagram.size() < wire::kBthSize + wire::kIcrcSize) {
      listener.OnFrame({route});  // It has no ICRC to be wrong: it is malformed.
    } else {
      listener.OnFrame({.route = route,
                        .packet = datagram.first(datagram.size() - wire::kIcrcSize),
                        .damaged = !wire::IcrcMatches(envelope, datagram),
                        .interface = interface});
    }
    rest = rest.subspan(datagram.size());
    ++envelope.identification;
  } while (!rest.empty());
}

std::array<uint32_t, SK_MEMINFO_VARS> FiguresOf(int socket) {
  std::array<uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t size = sizeof(figures);
  getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
  return figures;
}

}  // namespace

void AskForHeaderFields(int socket) {
  const int on = 1;
  for (const int option : {IP_RECVTOS, IP_RECVTTL})
    setsockopt(socket, IPPROTO_IP, option, &on, sizeof(on));
  for (const int option : {IPV6_RECVTCLASS, IPV6_RECVHOPLIMIT})
    setsockopt(socket, IPPROTO_IPV6, option, &on, sizeof(on));
}

std::optional<Backlog> BacklogOf(int socket) {
  const auto figures = FiguresOf(socket);
  if (figures[SK_MEMINFO_RCVBUF] == 0) return std::nullopt;
  return Backlog{figures[SK_MEMINFO_RMEM_ALLOC], figures[SK_MEMINFO_RCVBUF]};
}

uint32_t DropsOf(int socket) { return FiguresOf(socket)[SK_MEMINFO_DROPS]; }

Result<UdpReceiver> UdpReceiver::Create(uint16_t port) {
  auto buffers = Mapping::Private(kBatchesAtOnce * kBufferSize);
  if (!buffers) return Pass(buffers);
  return UdpReceiver(port, std::move(*buffers));
}

bool UdpReceiver::Receive(int socket, Listener& listener) {
  std::array<Message, kBatchesAtOnce> messages;
  std::array<mmsghdr, kBatchesAtOnce> headers;
  // Asking for a second batch in vain would delay the first.
  const size_t wanted = streaming_ ? kBatchesAtOnce : 1;
  for (size_t i = 0; i < wanted; ++i) {
    Message& message = messages[i];
    message.data = {&buffers_.Bytes()[i * kBufferSize], kBufferSize};
    headers[i] = {{.msg_name = &message.source,
                   .msg_namelen = sizeof(message.source),
                   .msg_iov = &message.data,
                   .msg_iovlen = 1,
                   .msg_control = message.control.data(),
                   .msg_controllen = message.control.size()}};
  }
  const int count = recvmmsg(socket, headers.data(), wanted, MSG_DONTWAIT, nullptr);
  streaming_ = count > 0;
  for (int i = 0; i < count; ++i) Deliver(messages[i], headers[i], port_, listener);
  return count > 0;
}

}  // namespace urxe::link
