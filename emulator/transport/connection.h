#pragma once

#include <cstddef>
#include <optional>

#include "emulator/transport/completer.h"
#include "emulator/transport/endpoint.h"
#include "emulator/transport/flight.h"
#include "emulator/transport/peer.h"
#include "emulator/transport/requester.h"
#include "emulator/transport/responder.h"
#include "emulator/transport/transport.h"

namespace urxe::transport {

// The reliable transports, RC and XRC.
class Connection final : public Transport, private Peer::Sender {
 public:
  Connection(Endpoint& qp, Peer& peer, wire::Psn receive_psn)
      : qp_(qp), peer_(peer), responder_(qp, receive_psn) {}
  Connection(const Connection&) = delete;
  // Other QPs may be waiting for the room that this frees: serve the peer afterwards.
  ~Connection() override { peer_.Leave(*this); }

  void StartSending(wire::Psn first) override { sending_.emplace(qp_, peer_, first); }

  void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) override;
  void OnEcho(const wire::Echo& answer, Time now) override;
  wire::Echo::State EchoState() const override {
    using enum wire::Echo::State;
    return responder_.Busy() || qp_.reorderer.Holding() ? kBusy : kIdle;
  }
  void OnTimer(Time now) override;
  void OnDoorbell(Time now) override;
  void OnPersisted(memory::Persisted result, Time now);

  wire::Psn ReceivePsn() const override { return responder_.Expected(); }
  wire::Psn SendPsn() const override { return wire::Psn(sending_ ? sending_->flight.Unsent() : 0); }

 private:
  struct Sending {
    Sending(Endpoint& qp, Peer& peer, wire::Psn first)
        : flight(first), requester(qp, flight, peer), completer(qp, flight, requester, peer) {}

    Flight flight;
    Requester requester;
    Completer completer;
  };

  bool Expects(const wire::Packet& train) const;
  void TakeTurn(Time now, size_t payload_bytes) override;
  void Settle(Time now);

  Endpoint& qp_;
  Peer& peer_;
  Responder responder_;
  std::optional<Sending> sending_;
};

}  // namespace urxe::transport
