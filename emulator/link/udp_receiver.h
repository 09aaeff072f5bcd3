#ifndef URXE_EMULATOR_LINK_UDP_RECEIVER_H_
#define URXE_EMULATOR_LINK_UDP_RECEIVER_H_

#include <cstdint>
#include <optional>

#include "emulator/os/mapping.h"
#include "emulator/wire/address.h"
#include "emulator/wire/bytes.h"

namespace urxe::link {

class Listener {
 public:
  // The packet is without its ICRC, and valid only during the call.
  virtual void OnPacket(const wire::Route& route, wire::Bytes packet) = 0;
  virtual void OnBadIcrc(const wire::Route& route, wire::Bytes packet) = 0;

 protected:
  ~Listener() = default;
};

// Makes the routes of a socket's packets tell their traffic class and hop limit.
void AskForHeaderFields(int socket);

// The bytes of a socket's receive buffer, as the kernel counts them.
struct Backlog {
  uint32_t used;
  uint32_t capacity;
};
std::optional<Backlog> BacklogOf(int socket);

// Receives batches, splits them into packets and checks their ICRC.
class UdpReceiver {
 public:
  static Result<UdpReceiver> Create(uint16_t port);

  // Takes a few batches if any are waiting, and returns whether there were. Never blocks.
  bool Receive(int socket, Listener& listener);

 private:
  UdpReceiver(uint16_t port, Mapping buffers) : port_(port), buffers_(std::move(buffers)) {}

  uint16_t port_;
  Mapping buffers_;
};

}  // namespace urxe::link

#endif  // URXE_EMULATOR_LINK_UDP_RECEIVER_H_
