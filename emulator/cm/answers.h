// Answers to messages for which there is no connection.
#ifndef URXE_EMULATOR_CM_ANSWERS_H_
#define URXE_EMULATOR_CM_ANSWERS_H_

#include <optional>

#include "emulator/wire/cm_message.h"

namespace urxe::cm {

// A REJ, or for a SIDR_REQ the SIDR_REP that comes nearest.
wire::CmMessage Rejection(const wire::CmMessage& rejected, wire::RejectReason reason);

// Asks the sender of a REQ or a REP to wait this long: an exponent, as in the message.
wire::CmMessage MraFor(const wire::CmMessage& message, uint8_t service_timeout);

// Spares the peer of a connection that has gone its timeouts. Empty if no answer is due.
std::optional<wire::CmMessage> AnswerToUnknown(const wire::CmMessage& message);

// The farewell of a process that died with this message unread, if that changes it. On Linux the
// kernel has taken the message by then. `peer_qpn` is that of the connection.
std::optional<wire::CmMessage> LastMessageAfter(const wire::CmMessage& unread, wire::Qpn peer_qpn);

}  // namespace urxe::cm

#endif  // URXE_EMULATOR_CM_ANSWERS_H_
