// Answers to messages for which there is no connection.
#pragma once

#include <optional>

#include "emulator/wire/cm_message.h"

namespace urxe::cm {

// A REJ, or for a SIDR_REQ the SIDR_REP that comes nearest.
wire::CmMessage Rejection(const wire::CmMessage& rejected, wire::RejectReason reason);

// An MRA, which asks the sender of a REQ or a REP to wait. The timeout is an exponent.
wire::CmMessage MraFor(const wire::CmMessage& message, uint8_t service_timeout);

// Answers for a connection that has gone, so that the peer need not time out. Empty if no answer is
// due.
std::optional<wire::CmMessage> AnswerToUnknown(const wire::CmMessage& message);

// What to send for a process that died with this message unread. Empty if that changes nothing. On
// Linux the kernel has taken the message by then. `peer_qpn` is that of the connection.
std::optional<wire::CmMessage> LastMessageAfter(const wire::CmMessage& unread, wire::Qpn peer_qpn);

}  // namespace urxe::cm
