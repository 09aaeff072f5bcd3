#pragma once

#include <cstdint>
#include <string>

#include "emulator/fabric/protocol.h"
#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"

namespace urxe::fabric {

// A member's calls to its fabric's broker. What the member borrows goes back when this ends.
class BrokerCalls {
 public:
  virtual ~BrokerCalls() = default;

  // These two wait for the answer, and one thread at a time may call them. In the emulator, call
  // them inside ProcessLock::Released.
  virtual Result<Response> Ask(const Request& request) = 0;
  template <typename Content>
  Result<Mapping> AskForMemory(Request::Kind kind, uint32_t id = 0) {
    return Ask({kind, {.id = id}}).and_then([](const Response& memory) {
      return Mapping::Shared(*memory.fd, 0, sizeof(Content));
    });
  }

  // Sends a notice, from any thread and without waiting. False if it is worth sending again, which
  // it is not once the broker has been killed.
  virtual bool Notify(Request::Kind kind, uint32_t id) = 0;
};

class BrokerClient final : public BrokerCalls {
 public:
  // Joins a fabric that is running; ECONNREFUSED if it is not.
  static Result<BrokerClient> Join(const FabricId& place);
  // Starts the broker first if need be. Port 0 creates a fabric on a free port.
  static Result<BrokerClient> JoinOrCreate(const FabricId& place,
                                           const std::string& broker_program);

  // Another member, for a further shard of the same process.
  Result<BrokerClient> JoinShard() const;

  uint16_t Port() const { return port_; }
  // False once the broker has been killed.
  bool HasBroker() const;

  Result<Response> Ask(const Request& request) override;
  bool Notify(Request::Kind kind, uint32_t id) override;

 private:
  static Result<BrokerClient> Handshake(Fd connection);

  Fd connection_;
  Fd parked_sockets_;
  uint16_t port_ = 0;
  uint32_t overdue_ = 0;  // Answers that were given up on.
};

}  // namespace urxe::fabric
