#include "emulator/link/udp_socket.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include <linux/filter.h>

namespace urxe::link {
namespace {

// The kernel grants at most net.core.rmem_max and wmem_max, and then doubles it.
constexpr int kWantedBuffer = 4 << 20;

// The opcodes of XRC. Those of its responses have no XRCETH.
constexpr uint8_t kFirstXrc = 0xa0;
constexpr uint8_t kFirstXrcResponse = 0xad;
constexpr uint8_t kLastXrcResponse = 0xb2;
constexpr uint8_t kLastXrc = 0xbf;

bool Set(const Fd& socket, int level, int option, int value) {
  return setsockopt(*socket, level, option, &value, sizeof(value)) == 0;
}

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

Result<Fd> Bind(const std::string& netdev, uint16_t port, bool shared) {
  // The wildcard is all zeros, and both families have the port in the same place.
  SocketAddress wildcard{.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
  Fd socket(::socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (socket) {
    Set(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  } else if (errno == EAFNOSUPPORT) {
    wildcard.any.sa_family = AF_INET;
    socket = Fd(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  }
  if (!socket) return Cannot("open a UDP socket");
  if (netdev != "*" &&
      setsockopt(*socket, SOL_SOCKET, SO_BINDTODEVICE, netdev.data(), netdev.size()) != 0) {
    return Cannot("bind a socket to its interface, which needs Linux 5.7");
  }
  if (shared && !Set(socket, SOL_SOCKET, SO_REUSEPORT, 1)) return Cannot("share a UDP port");
  if (bind(*socket, &wildcard.any, sizeof(wildcard)) != 0) return Cannot("bind the UDP port");
  return socket;
}

bool SteerByQpn(const Fd& socket) {
  // The program sees the UDP payload. The QPN is the low three bytes of its second word.
  auto program = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kFirstXrc, 0, 10),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, kLastXrc, 9, 0),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, kLastXrcResponse, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kFirstXrcResponse, 7, 0),
      // For an XRC request.
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, wire::kBthSize),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, wire::kSharedSrqMask),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wire::kSharedSrqBits, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, wire::kBthSize),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, wire::kMask24),
      BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, kRangeBits),
      BPF_STMT(BPF_RET | BPF_A, 0),
      // For all else.
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, wire::kMask24),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, Value(wire::kManagementQpn), 2, 0),
      BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, kRangeBits),
      BPF_STMT(BPF_RET | BPF_A, 0),
      // For QP 1.
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, wire::kCmKindOffset),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(wire::CmKind::kReq), 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(wire::CmKind::kSidrReq), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(wire::CmKind::kSidrRep), 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, wire::kSidrRequestIdOffset),
      BPF_STMT(BPF_JMP | BPF_JA, 1),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, wire::kCmRemoteIdOffset),
      BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, kCommIdBits),
      BPF_STMT(BPF_RET | BPF_A, 0),
  });
  const sock_fprog filter{program.size(), program.data()};
  return setsockopt(*socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &filter, sizeof(filter)) == 0;
}

}  // namespace

wire::Qpn ReaderOf(wire::Bytes packet) {
  const uint8_t opcode = wire::LoadBig<1>(packet.data());
  if (opcode >= kFirstXrc && opcode <= kLastXrc && packet.size() >= wire::kBthSize + 4 &&
      (opcode < kFirstXrcResponse || opcode > kLastXrcResponse)) {
    const uint32_t srq = wire::LoadBig<3>(&packet[wire::kBthSize + 1]);
    if (wire::IsSharedSrq(srq)) return wire::Qpn{srq};
  }
  return wire::DestinationOf(packet);
}

uint32_t RangeOf(wire::Bytes packet) {
  const wire::Qpn qpn = ReaderOf(packet);
  if (qpn != wire::kManagementQpn) return RangeOf(qpn);
  if (packet.size() < wire::kCmPacketSize) return 0;
  const auto kind = static_cast<wire::CmKind>(wire::LoadBig<2>(&packet[wire::kCmKindOffset]));
  if (kind == wire::CmKind::kReq || kind == wire::CmKind::kSidrReq) return 0;
  const size_t id =
      kind == wire::CmKind::kSidrRep ? wire::kSidrRequestIdOffset : wire::kCmRemoteIdOffset;
  return RangeOf(static_cast<wire::CommId>(wire::LoadBig<4>(&packet[id])));
}

Result<uint16_t> FindPortFree(const std::string& netdev, uint16_t port) {
  auto probe = Bind(netdev, port, /*shared=*/false);
  if (!probe) return Pass(probe);
  SocketAddress bound{};
  socklen_t size = sizeof(bound);
  if (getsockname(**probe, &bound.any, &size) != 0) return Cannot("read a socket's port");
  return ntohs(bound.v4.sin_port);
}

Result<Fd> JoinSocketGroup(const std::string& netdev, uint16_t port) {
  auto bound = Bind(netdev, port, /*shared=*/true);
  if (!bound) return bound;
  const Fd& socket = *bound;
  if (!SteerByQpn(socket)) return Cannot("steer packets by their QPN");
  // The ICRC covers both addresses, and the IPv4 identification, which DF makes predictable.
  if (!Set(socket, IPPROTO_IP, IP_PKTINFO, 1) ||
      !Set(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)) {
    return Cannot("set up a socket for RoCE");
  }
  // The rest may fail: without IPv6, or on a kernel without the offload.
  Set(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  Set(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
  Set(socket, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0);
  Set(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0);
  Set(socket, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);  // RoCE devices send no UDP checksum.
  Set(socket, IPPROTO_UDP, UDP_GRO, 1);
  Set(socket, SOL_SOCKET, SO_RCVBUF, kWantedBuffer);
  Set(socket, SOL_SOCKET, SO_SNDBUF, kWantedBuffer);
  return bound;
}

size_t ReceiveBufferOf(int socket) {
  int bytes = 0;
  socklen_t size = sizeof(bytes);
  getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, &size);
  return bytes;
}

void Drain(int socket) {
  // Bounded, because a peer may still be sending.
  constexpr int kMostPackets = 1 << 16;
  for (int i = 0; i < kMostPackets && recv(socket, nullptr, 0, MSG_DONTWAIT) >= 0; ++i) {
  }
}

}  // namespace urxe::link
