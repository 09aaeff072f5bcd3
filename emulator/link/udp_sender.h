#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "emulator/link/frame.h"

namespace urxe::link {

// Gives packets their ICRC and sends them in batches, which the kernel takes as one datagram and
// segments. A packet that the kernel refuses is lost, as on any network.
class UdpSender {
 public:
  // Does not own the socket, and keeps the reference that its Fd has given. The fabric's port is
  // both source and destination.
  UdpSender(const int& socket, uint16_t port);
  UdpSender(int&& socket, uint16_t port) = delete;

  // Room for the next packet, which Queue then takes.
  wire::MutableBytes Buffer() { return std::span(bytes_).subspan(used_, wire::kMaxPacketSize); }
  void Queue(const wire::Route& route, size_t size,
             wire::FlushIcrc flush_icrc = wire::FlushIcrc::kStandard, bool damaged = false);
  // The packet may be in the buffer already.
  void Queue(const Frame& frame);

  bool Empty() const { return batches_.empty(); }
  void Transmit();
  // How many packets the kernel has refused since the last call.
  size_t TakeRefused() { return std::exchange(refused_, 0); }

 private:
  // Datagrams of one size, of which the last may be shorter.
  struct Batch {
    wire::Route route;
    wire::Qpn qpn;  // Of its first packet, by which it is steered whole.
    wire::FlushIcrc flush_icrc;
    bool damaged;
    size_t start;
    size_t size;
    size_t segment_size;
    uint16_t segments;
  };
  class Message;

  bool Extends(const Batch& batch, const Batch& packet) const;
  void Seal(const Batch& batch, size_t offset, size_t size, uint16_t identification);
  bool SendSingly(const Batch& batch);

  const int& socket_;
  uint16_t port_;
  bool offload_;
  std::vector<std::byte> bytes_;
  size_t used_ = 0;
  size_t refused_ = 0;
  std::vector<Batch> batches_;
};

}  // namespace urxe::link
