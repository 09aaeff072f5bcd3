#ifndef URXE_EMULATOR_NET_SOCKET_LINKS_H_
#define URXE_EMULATOR_NET_SOCKET_LINKS_H_

#include <map>
#include <optional>
#include <random>
#include <vector>

#include "emulator/fabric/rings.h"
#include "emulator/link/udp_receiver.h"
#include "emulator/net/multicast_groups.h"
#include "emulator/run/run_state.h"
#include "emulator/transport/host.h"

namespace urxe::net {

// How a process's packets travel: through rings where both ends have asked for that, and otherwise
// by UDP. Packets from one process to another keep their order across the two.
class Links {
 public:
  struct Parts {
    fabric::BrokerClient membership;
    std::optional<Mapping> directory;
    fabric::Grant range;
    link::UdpReceiver receiver;
  };
  static Result<Parts> Join(const run::RunState& run, const run::RunDirectory& directory);
  Links(const run::PortState& port, Parts parts);
  Links(const Links&) = delete;

  fabric::BrokerClient& Broker() { return broker_; }
  MulticastGroups& Groups() { return groups_; }
  const std::vector<fabric::Grant>& Ranges() const { return ranges_; }
  Result<> BorrowRange();

  // Room for a packet. It need not go that way, but then it may be copied.
  wire::MutableBytes Buffer(const wire::Route& route, wire::Qpn destination);
  // The packet may be in the buffer.
  void Queue(const link::Frame& frame);
  // Sends it at once and behind all else, and leaves it out of the tally.
  void SendAside(const link::Frame& frame);
  bool Empty() const { return udp_.Empty() && !(rings_ && rings_->OwesWakeUps()); }
  void Flush();
  // The packets since the last call.
  struct Tally {
    size_t refused;
    size_t through_rings;
  };
  Tally TakeTally() {
    return {std::exchange(refused_, 0) + udp_.TakeRefused(), std::exchange(through_rings_, 0)};
  }

  // The size of the buffer that packets to this range must fit, as far as that can be known.
  size_t RoomAt(uint32_t range) const;
  // Of a range on this host.
  std::optional<link::Backlog> BacklogOf(uint32_t range);
  // Whether packets wait there or here. False without the broker, which reads for the dead.
  bool HasBacklog(uint32_t range);
  // As in wire::Echo.
  uint32_t Overflows(uint32_t peer_range) const;

  // Takes a little from each link, and returns whether there was any. A system call takes longer
  // than a packet through a ring, so a `hasty` caller looks at quiet sockets only now and then.
  bool Receive(link::Listener& listener, Time now, bool hasty);
  // Before waiting for the sockets. False if something has come that they will not show.
  bool Sleep() { return !rings_ || rings_->Sleep(); }
  void WakeUp() {
    if (rings_) rings_->WakeUp();
  }

 private:
  void Keep(fabric::Grant range);
  link::RingWriter* RingTo(uint32_t range, const wire::Route& route);
  std::optional<link::Backlog> BacklogOfSocket(uint32_t range);
  bool ReadSockets(link::Listener& listener);

  const run::PortState& port_;
  fabric::BrokerClient broker_;
  link::UdpSender udp_;
  link::UdpReceiver receiver_;
  std::vector<fabric::Grant> ranges_;
  MulticastGroups groups_;
  std::optional<fabric::Rings> rings_;
  struct {
    const std::byte* room;
    uint32_t range;
  } lent_{};  // The latest buffer, if it is in a ring.
  size_t refused_ = 0;
  size_t through_rings_ = 0;
  uint32_t inherited_drops_ = 0;  // Of the sockets, before they were ours.
  Time sockets_busy_until_;
  Time sockets_due_at_;
  std::map<uint32_t, Fd> gauged_;  // The sockets of a few ranges.
  std::minstd_rand evictions_;
};

}  // namespace urxe::net

#endif  // URXE_EMULATOR_NET_SOCKET_LINKS_H_
