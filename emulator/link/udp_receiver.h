#pragma once

#include <cstdint>
#include <optional>

#include "emulator/link/frame.h"
#include "emulator/os/mapping.h"

namespace urxe::link {

// Makes the routes of a socket's packets tell their traffic class and hop limit.
void AskForHeaderFields(int socket);

std::optional<Backlog> BacklogOf(int socket);
// How many datagrams were dropped because the socket was full.
uint32_t DropsOf(int socket);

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
  bool streaming_ = false;
};

}  // namespace urxe::link
