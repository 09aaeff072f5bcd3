#ifndef URXE_EMULATOR_TRANSPORT_CONNECTION_H_
#define URXE_EMULATOR_TRANSPORT_CONNECTION_H_

#include <cstddef>
#include <optional>

#include "emulator/transport/completer.h"
#include "emulator/transport/endpoint.h"
#include "emulator/transport/flight.h"
#include "emulator/transport/peer.h"
#include "emulator/transport/requester.h"
#include "emulator/transport/responder.h"

namespace urxe::transport {

// The RC transport of one QP, from RTR until it is reset. Packets, doorbells and time go in;
// everything that comes out goes through the endpoint's host.
class Connection final : private Peer::Sender {
 public:
  Connection(Endpoint& qp, Peer& peer, wire::Psn receive_psn)
      : qp_(qp), peer_(peer), responder_(qp, receive_psn) {}
  Connection(const Connection&) = delete;
  // Other QPs may be waiting for the room that this frees: serve the peer afterwards.
  ~Connection() { peer_.Leave(*this); }

  void StartSending(wire::Psn first) { sending_.emplace(qp_, peer_, first); }

  void OnPacket(const wire::Packet& packet, Time now);
  void OnTimer(Time now);
  void OnPersisted(memory::Persisted result, Time now);
  // The queues or the state have changed.
  void OnDoorbell(Time now);

  wire::Psn ReceivePsn() const { return responder_.Expected(); }
  wire::Psn SendPsn() const { return wire::Psn(sending_ ? sending_->flight.Unsent() : 0); }

 private:
  struct Sending {
    Sending(Endpoint& qp, Peer& peer, wire::Psn first)
        : flight(first), requester(qp, flight), completer(qp, flight, requester, peer) {}

    Flight flight;
    Requester requester;
    Completer completer;
  };

  void TakeTurn(Time now, size_t payload_bytes) override;
  void Settle(Time now);

  Endpoint& qp_;
  Peer& peer_;
  Responder responder_;
  std::optional<Sending> sending_;
};

}  // namespace urxe::transport

#endif  // URXE_EMULATOR_TRANSPORT_CONNECTION_H_
