#pragma once

#include <cstddef>

#include "emulator/transport/endpoint.h"
#include "emulator/transport/flight.h"

namespace urxe::transport {

// Turns send WQEs into request packets.
class Requester {
 public:
  Requester(Endpoint& qp, Flight& flight) : qp_(qp), flight_(flight) {}

  // Whether a packet could be sent now. Takes the next WQE into the flight to find out.
  bool Ready();

  // Sends about this much payload, and asks for an ACK at the end.
  void Transmit(size_t payload_bytes);

  // Sends the oldest unanswered packet once more.
  void SendOldest();
  // If the oldest unanswered packet is a FLUSH, switches to the other ICRC for FLUSHes and returns
  // true.
  bool SwitchIcrc();

 private:
  const Work* TakeNext();
  Work Start(const SendWqe& wqe) const;

  uint8_t NextTrain(const Work& work, size_t room) const;
  void SendNext(Work& work, uint8_t count, bool ack_request);

  Endpoint& qp_;
  Flight& flight_;
  wire::FlushIcrc flush_icrc_ = wire::FlushIcrc::kStandard;
};

}  // namespace urxe::transport
