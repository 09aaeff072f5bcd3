#ifndef URXE_EMULATOR_BROKER_BROKER_H_
#define URXE_EMULATOR_BROKER_BROKER_H_

#include <cstdint>
#include <list>
#include <vector>

#include "emulator/broker/socket_pool.h"
#include "emulator/fabric/protocol.h"
#include "emulator/link/udp_sender.h"
#include "emulator/os/mapping.h"

namespace urxe::broker {

// Owns a fabric's UDP port, lends its members sockets, and speaks for those that die. It is not
// on the data path.
class Broker {
 public:
  static Result<Broker> Open(fabric::Place place);

  // Returns when the last member has left.
  void Serve(Fd first_member);

 private:
  struct Member {
    Fd connection;
    std::vector<uint32_t> ranges;
    Mapping testament;
  };

  Broker(uint16_t port, Fd listener, SocketPool pool);

  void Greet(Fd connection);
  // False if the member has left.
  bool Answer(Member& member);
  Result<> LendRange(Member& member);
  static Result<> OpenTestament(Member& member);
  void Bury(const Member& member);

  uint16_t port_;
  // Closed after the pool: a successor that can take the name also finds the port free.
  Fd listener_;
  SocketPool pool_;
  link::UdpSender sender_;
  std::list<Member> members_;
};

}  // namespace urxe::broker

#endif  // URXE_EMULATOR_BROKER_BROKER_H_
