#ifndef URXE_EMULATOR_TRANSPORT_COMPLETER_H_
#define URXE_EMULATOR_TRANSPORT_COMPLETER_H_

#include <optional>

#include "emulator/transport/endpoint.h"
#include "emulator/transport/flight.h"
#include "emulator/transport/peer.h"
#include "emulator/transport/requester.h"
#include "emulator/transport/retry_timer.h"

namespace urxe::transport {

// Completes the requester's work from the peer's responses, and from their absence.
class Completer {
 public:
  Completer(Endpoint& qp, Flight& flight, Requester& requester, Peer& peer)
      : qp_(qp),
        flight_(flight),
        requester_(requester),
        peer_(peer),
        timer_(qp.attributes, peer.Timing()) {}

  void OnResponse(const wire::Packet& response, Time now);
  void OnTimer(Time now);
  // Call after every event: starts the timer for what was sent, and reports a local failure
  // whose turn has come.
  void Settle(Time now);

  Time Deadline() const { return timer_.Deadline(); }
  // While the peer is silent or has no receive, only probes are sent.
  bool Holding() const { return holding_; }

 private:
  void OnAck(Sequence sequence, Time now);
  void OnNak(wire::Syndrome syndrome, Time now);
  void OnAnswer(const wire::Packet& response, Time now);
  std::optional<Failure> Deliver(const Work& work, const wire::Packet& response) const;

  bool AcknowledgeBefore(Sequence end, Time now);
  void Advance(Sequence end, Time now);
  void GoBack(Time now);
  void Fail(const Failure& failure);
  std::string PeerName() const;

  Endpoint& qp_;
  Flight& flight_;
  Requester& requester_;
  Peer& peer_;
  RetryTimer timer_;
  // One round trip is timed at a time: that of the packets before `end`.
  struct Lap {
    Sequence end;
    Time began;
    bool probed = false;
  };
  std::optional<Lap> lap_;
  bool holding_ = false;
  // Until the next progress, further signs of loss are echoes of the one already acted on.
  bool gone_back_ = false;
  // Below this, ACKs may be for duplicates, which overtake the responses being repeated.
  Sequence recovered_at_ = 0;
};

}  // namespace urxe::transport

#endif  // URXE_EMULATOR_TRANSPORT_COMPLETER_H_
