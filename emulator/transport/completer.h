#pragma once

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
      : qp_(qp), flight_(flight), requester_(requester), peer_(peer), timer_(qp) {}

  // Whether a train is next in order, and lies inside what one READ request has asked for.
  bool Expects(const wire::Packet& train) const;
  // A train must be expected.
  void OnResponse(const wire::Packet& response, Time now);
  void OnEcho(const wire::Echo& answer, Time now);
  void OnTimer(Time now);
  // Call after every event: starts the timer for what was sent, and reports a local failure once
  // its WQE is the oldest.
  void Settle(Time now);

  Time Deadline() const { return timer_.Deadline(); }
  // The bytes that count against the peer's window. A QP that gets no answer must not use up the
  // window of the others.
  uint64_t InFlight() const { return holding_ || timer_.IsSilent() ? 0 : flight_.Cost(); }
  // How many of a turn's bytes the requester may send.
  size_t Allowance(size_t payload_bytes) const;

 private:
  void OnAck(Sequence sequence, Time now);
  void OnNak(wire::Syndrome syndrome, Time now);
  void OnAnswer(const wire::Packet& response, Time now);
  std::optional<Failure> Deliver(const Work& work, const wire::Packet& response) const;

  bool AcknowledgeBefore(Sequence end, Time now);
  void Advance(Sequence end, Time now);
  void GoBack(Time now);
  void Inquire(Time now);
  void OnSilence(Time now);
  void ConfirmSilence();
  std::string WhySilent() const;
  void SendOldestAgain();
  void Fail(const Failure& failure);
  std::string PeerName() const;

  Endpoint& qp_;
  Flight& flight_;
  Requester& requester_;
  Peer& peer_;
  RetryTimer timer_;
  // After a timeout or an RNR NAK, only the oldest packet is sent, until it is answered.
  bool holding_ = false;
  Sequence silent_up_to_ = 0;
  // How often in a row an echo was overdue, and yet nothing was waiting to be read.
  int echoes_missed_ = 0;
  // The peer's overflow counts from before the oldest packet was sent.
  Peer::Overflows overflows_before_;
  // Until the next progress, further signs of loss are taken to be of the same loss.
  bool gone_back_ = false;
  // Below this, ACKs may be for duplicates, which overtake the responses being repeated.
  Sequence recovered_at_ = 0;
};

}  // namespace urxe::transport
