#pragma once

#include <cstddef>

#include "emulator/transport/endpoint.h"
#include "emulator/transport/flight.h"
#include "emulator/transport/peer.h"

namespace urxe::transport {

// Turns send WQEs into request packets.
class Requester {
 public:
  Requester(Endpoint& qp, Flight& flight, const Peer& peer)
      : qp_(qp), flight_(flight), peer_(peer) {}

  // Whether a packet could be sent now. Takes the next WQE into the flight to find out.
  bool Ready();

  // Sends about this much payload.
  void Transmit(size_t payload_bytes);

  // Sends the oldest unanswered packet once more.
  void SendOldest();
  // If the oldest unanswered packet is a FLUSH, switches to the other ICRC for FLUSHes and returns
  // true.
  bool SwitchIcrc();

 private:
  const Work* TakeNext();
  void Start(Work& work) const;

  uint8_t NextTrain(const Work& work, size_t room) const;
  bool AsksForAck(const Work& work, uint8_t count, bool ends_turn) const;
  void SendNext(Work& work, uint8_t count, bool ack_request);

  Endpoint& qp_;
  Flight& flight_;
  const Peer& peer_;
  uint32_t unrequested_ = 0;  // The cost of what has been sent since the last AckReq.
  wire::FlushIcrc flush_icrc_ = wire::FlushIcrc::kStandard;
};

}  // namespace urxe::transport
