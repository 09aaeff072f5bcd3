#pragma once

#include <cstdint>
#include <optional>

#include "emulator/fabric/broker_client.h"
#include "emulator/wire/address.h"
#include "tests/fuzz/input.h"

namespace urxe::fuzz {

// Another member of the fabric, which the fuzzer plays datagram by datagram.
class Peer {
 public:
  Peer();

  fabric::BrokerClient& Broker() { return broker_; }
  // Of QPNs and of communication ids.
  uint32_t Range() const { return range_.value; }

  // To a loopback address, and mostly with the right ICRC.
  void Send(Input& input, Data packet, const wire::Address& to);
  // Not what it has sent itself.
  std::optional<Data> Receive();

 private:
  fabric::BrokerClient broker_;
  fabric::Response range_;
  Fd sender_;
};

}  // namespace urxe::fuzz
