#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "emulator/fabric/backlogs.h"
#include "emulator/fabric/rings.h"
#include "emulator/link/udp_multicast.h"
#include "emulator/link/udp_receiver.h"
#include "emulator/net/fabric.h"
#include "emulator/run/run_state.h"

namespace urxe::net {

// Packets go through rings where both ends have asked for that, and otherwise by UDP. Those from
// one process to another keep their order across the two.
class SocketLinks final : public Links {
 public:
  struct Parts {
    Fd events;
    Mapping backlogs;
    std::optional<Mapping> directory;
    fabric::Response range;
    link::UdpReceiver receiver;
  };
  SocketLinks(run::HostState& host, fabric::BrokerClient& broker, Parts parts);
  SocketLinks(const SocketLinks&) = delete;

  wire::MutableBytes Buffer(const wire::Route& route, wire::Qpn destination) override;
  void Queue(const link::Frame& frame) override;
  bool HasQueued() const override { return !udp_.Empty() || (rings_ && rings_->OwesWakeUps()); }
  Sent Transmit() override;

  bool Receive(Listener& listener, Time now, bool polling) override;
  int EventDescriptor() const override { return *events_; }
  void ReadEvents(Listener& listener) override;
  bool Sleep(std::vector<pollfd>& watched) override;
  void WakeUp() override {
    if (rings_) rings_->WakeUp();
  }
  void OnRenumbered() override { groups_.Rewatch(); }

  link::Backlog BacklogOf(uint32_t range) override;
  void Expect(uint32_t range, uint32_t bytes) override;
  void Measure(uint32_t range) override;
  size_t RoomAt(uint32_t range) const override;
  bool HasBacklog(uint32_t range) override;
  uint32_t Overflows(uint32_t peer_range) const override;

  void AddRange(fabric::Response range) override;
  Result<> JoinGroup(const link::Group& group) override { return groups_.Join(group); }
  void LeaveGroup(const link::Group& group) override { groups_.Leave(group); }

 private:
  link::RingWriter* RingTo(uint32_t range, const wire::Route& route);
  const link::RingWriter* RingInUse(uint32_t range) const {
    return rings_ ? rings_->InUse(range) : nullptr;
  }
  fabric::Backlogs::Entry& SharedBacklog(uint32_t range) const {
    return backlogs_.As<fabric::Backlogs>().ranges[range];
  }
  // When the broker was asked for a measurement that it has not made yet, or kNever.
  Time PendingSince(uint32_t range) const;
  bool ReadSockets(link::Listener& listener);

  run::HostState& host_;
  fabric::BrokerClient& broker_;
  Fd events_;
  Mapping backlogs_;
  link::UdpSender udp_;
  link::UdpReceiver receiver_;
  // Of our own sockets. The others on this host have the same.
  uint32_t socket_capacity_;
  std::vector<fabric::Response> ranges_;
  link::GroupSockets groups_;
  std::optional<fabric::Rings> rings_;
  struct {
    const std::byte* room;
    link::RingWriter* ring;
  } ring_buffer_{};  // The latest buffer, if it is in a ring.
  size_t through_rings_ = 0;
  uint32_t inherited_drops_ = 0;  // Of the sockets, before they were ours.
  Time sockets_busy_until_;
  Time sockets_due_at_;
  struct MeasureRequest {
    uint32_t measurements;  // How many the broker had made before.
    Time sent_at;
  };
  std::unordered_map<uint32_t, MeasureRequest> measure_requests_;  // The latest, by range.
};

}  // namespace urxe::net
