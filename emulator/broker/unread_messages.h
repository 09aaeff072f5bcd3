#ifndef URXE_EMULATOR_BROKER_UNREAD_MESSAGES_H_
#define URXE_EMULATOR_BROKER_UNREAD_MESSAGES_H_

#include "emulator/fabric/pending_disconnects.h"
#include "emulator/link/udp_receiver.h"

namespace urxe::broker {

// Reads what a process that died has left in its socket, and updates its pending disconnects: a
// server whose RTU had arrived disconnects, and does not reject. All else goes to `others`.
void UpdatePendingDisconnects(fabric::PendingDisconnects& disconnects, int socket,
                              link::UdpReceiver& receiver, link::Listener& others);

}  // namespace urxe::broker

#endif  // URXE_EMULATOR_BROKER_UNREAD_MESSAGES_H_
