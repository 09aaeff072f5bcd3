#include "emulator/link/udp_sender.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "emulator/link/udp_socket.h"

namespace urxe::link {
namespace {

constexpr size_t kLargestBatch = 65507;  // The largest UDP payload.
constexpr uint16_t kMostSegments = 64;   // On older kernels.
constexpr size_t kMostBatches = 16;
// With this much queued, the receiver should get to work.
constexpr size_t kEnoughToSend = 48 << 10;

bool CanSegment(int socket) {
  int segment_size = 0;
  socklen_t size = sizeof(segment_size);
  return getsockopt(socket, IPPROTO_UDP, UDP_SEGMENT, &segment_size, &size) == 0;
}

}  // namespace

// What a msghdr points to.
class UdpSender::Message {
 public:
  msghdr Describe(const Batch& batch, uint16_t port, std::byte* bytes) {
    data_ = {bytes + batch.start, batch.size};
    msghdr header{.msg_name = &destination_,
                  .msg_iov = &data_,
                  .msg_iovlen = 1,
                  .msg_control = control_.data()};
    const wire::Route& route = batch.route;
    const int traffic_class = route.traffic_class;
    const int hop_limit = route.hop_limit;
    if (route.destination.IsV4()) {
      destination_.v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
      std::memcpy(&destination_.v4.sin_addr, &route.destination.bytes[12], 4);
      header.msg_namelen = sizeof(destination_.v4);
      in_pktinfo source{};
      std::memcpy(&source.ipi_spec_dst, &route.source.bytes[12], 4);
      Append(header, IPPROTO_IP, IP_PKTINFO, source);
      if (traffic_class != 0) Append(header, IPPROTO_IP, IP_TOS, traffic_class);
      if (hop_limit != 0) Append(header, IPPROTO_IP, IP_TTL, hop_limit);
    } else {
      destination_.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
      std::memcpy(&destination_.v6.sin6_addr, route.destination.bytes.data(), 16);
      header.msg_namelen = sizeof(destination_.v6);
      in6_pktinfo source{};
      std::memcpy(&source.ipi6_addr, route.source.bytes.data(), 16);
      Append(header, IPPROTO_IPV6, IPV6_PKTINFO, source);
      if (traffic_class != 0) Append(header, IPPROTO_IPV6, IPV6_TCLASS, traffic_class);
      if (hop_limit != 0) Append(header, IPPROTO_IPV6, IPV6_HOPLIMIT, hop_limit);
    }
    if (batch.segments > 1)
      Append(header, IPPROTO_UDP, UDP_SEGMENT, static_cast<uint16_t>(batch.segment_size));
    return header;
  }

 private:
  template <typename T>
  void Append(msghdr& header, int level, int type, const T& value) {
    std::byte* at = &control_[header.msg_controllen];
    const cmsghdr option{CMSG_LEN(sizeof(T)), level, type};
    std::memset(at, 0, CMSG_SPACE(sizeof(T)));
    std::memcpy(at, &option, sizeof(option));
    std::memcpy(at + CMSG_LEN(0), &value, sizeof(T));
    header.msg_controllen += CMSG_SPACE(sizeof(T));
  }

  union {
    sockaddr_in v4;
    sockaddr_in6 v6;
  } destination_;
  iovec data_;
  alignas(cmsghdr)
      std::array<std::byte, CMSG_SPACE(sizeof(in6_pktinfo)) + 3 * CMSG_SPACE(sizeof(int))> control_;
};

UdpSender::UdpSender(const int& socket, uint16_t port)
    : socket_(socket),
      port_(port),
      offload_(CanSegment(socket)),
      bytes_(kEnoughToSend + kLargestBatch + wire::kMaxPacketSize + wire::kIcrcSize) {
  batches_.reserve(kMostBatches);
}

void UdpSender::Queue(const wire::Route& route, size_t size, wire::FlushIcrc flush_icrc,
                      bool damaged) {
  size += wire::kIcrcSize;
  Batch packet{route, ReaderOf(Buffer()), flush_icrc, damaged, used_, size, size, 1};
  if (!batches_.empty() && Extends(batches_.back(), packet)) {
    batches_.back().size += size;
    ++batches_.back().segments;
  } else {
    if (used_ >= kEnoughToSend || batches_.size() == kMostBatches) {
      Transmit();
      std::memmove(bytes_.data(), &bytes_[packet.start], size);
      packet.start = 0;
    }
    batches_.push_back(packet);
  }
  // The kernel numbers the segments of a batch from 0.
  Seal(batches_.back(), used_, size, batches_.back().segments - 1);
  used_ += size;
}

void UdpSender::Queue(const Frame& frame) {
  if (frame.packet.data() != Buffer().data()) wire::Copy(frame.packet, Buffer().data());
  Queue(frame.route, frame.packet.size(), frame.flush_icrc, frame.damaged);
}

bool UdpSender::Extends(const Batch& batch, const Batch& packet) const {
  const bool same_socket = RangeOf(batch.qpn) == RangeOf(packet.qpn) &&
                           batch.qpn != wire::kManagementQpn && packet.qpn != wire::kManagementQpn;
  return offload_ && same_socket && batch.flush_icrc == packet.flush_icrc &&
         batch.damaged == packet.damaged && batch.segments < kMostSegments &&
         packet.size <= batch.segment_size && batch.size == batch.segments * batch.segment_size &&
         batch.size + packet.size <= kLargestBatch && batch.route == packet.route;
}

void UdpSender::Seal(const Batch& batch, size_t offset, size_t size, uint16_t identification) {
  link::Seal({batch.route.source, batch.route.destination, port_, port_, identification},
             std::span(bytes_).subspan(offset, size), batch.flush_icrc, batch.damaged);
}

void UdpSender::Transmit() {
  std::array<Message, kMostBatches> messages;
  std::array<mmsghdr, kMostBatches> headers;
  for (size_t i = 0; i < batches_.size(); ++i) {
    headers[i] = {messages[i].Describe(batches_[i], port_, bytes_.data())};
  }
  for (size_t next = 0; next < batches_.size();) {
    const int sent = sendmmsg(socket_, &headers[next], batches_.size() - next, MSG_DONTWAIT);
    if (sent <= 0) {
      const Batch& batch = batches_[next];
      const bool perhaps_offload = batch.segments > 1 && (errno == EIO || errno == EINVAL);
      if (!perhaps_offload || !SendSingly(batch)) refused_ += batch.segments;
    }
    next += std::max(sent, 1);
  }
  batches_.clear();
  used_ = 0;
}

bool UdpSender::SendSingly(const Batch& batch) {
  Batch packet = batch;
  packet.segments = 1;
  for (size_t offset = 0; offset < batch.size; offset += batch.segment_size) {
    packet.start = batch.start + offset;
    packet.size = std::min(batch.segment_size, batch.size - offset);
    Seal(packet, packet.start, packet.size, 0);
    Message message;
    const msghdr header = message.Describe(packet, port_, bytes_.data());
    if (sendmsg(socket_, &header, MSG_DONTWAIT) < 0) return false;
  }
  // So it was the offload that the interface refused.
  offload_ = false;
  return true;
}

}  // namespace urxe::link
