#pragma once

#include "emulator/fabric/pending_disconnects.h"
#include "emulator/link/udp_receiver.h"

namespace urxe::broker {

// Reads what a process that died has left in its socket, and updates its pending disconnects: a
// server whose RTU had arrived disconnects, and does not reject. All else goes to `others`.
void UpdatePendingDisconnects(fabric::PendingDisconnects& disconnects, int socket,
                              link::UdpReceiver& receiver, link::Listener& others);

}  // namespace urxe::broker
