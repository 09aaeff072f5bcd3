#pragma once

#include "emulator/transport/host.h"

namespace urxe::transport {

// The transport of one QP, from RTR until it is reset. Packets, doorbells and time go in;
// everything that comes out goes through the interfaces in host.h.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual void StartSending(wire::Psn first) = 0;

  // The packet is of the QP's service and, if that is connected, from its peer.
  virtual void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) = 0;
  // The answer to its own echo.
  virtual void OnEcho(const wire::Echo& /*answer*/, Time /*now*/) {}
  // Whether it owes the peer an answer that is still to come.
  virtual wire::Echo::State EchoState() const { return wire::Echo::State::kAbsent; }
  virtual void OnTimer(Time now) = 0;
  // The queues or the state have changed.
  virtual void OnDoorbell(Time now) = 0;

  virtual wire::Psn ReceivePsn() const = 0;
  virtual wire::Psn SendPsn() const = 0;
};

}  // namespace urxe::transport
