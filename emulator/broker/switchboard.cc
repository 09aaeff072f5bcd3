#include "emulator/broker/switchboard.h"

#include <algorithm>
#include <array>
#include <climits>

#include "emulator/cm/answers.h"
#include "emulator/fabric/protocol.h"

namespace urxe::broker {
namespace {

// A full mailbox loses the letter, and its sender repeats it.
void Post(const Fd& mailbox, uint32_t listener, const wire::Route& route, wire::Bytes packet) {
  fabric::Letter letter{
      .listener = listener,
      .route = route,
      .size = static_cast<uint16_t>(std::min(packet.size(), wire::kCmPacketSize))};
  std::ranges::copy(packet.first(letter.size), letter.packet.begin());
  send(*mailbox, &letter, sizeof(letter), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

Result<Fd> Switchboard::OpenMailbox(PortTable::Owner member) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair.data()) != 0) return Cannot("open a socket");
  const int most = INT_MAX;
  setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &most, sizeof(most));
  mailboxes_[member] = Fd(pair[0]);
  return Fd(pair[1]);
}

void Switchboard::Forget(PortTable::Owner member) {
  ports_.UnbindAll(member);
  mailboxes_.erase(member);
}

void Switchboard::OnPacket(const wire::Route& route, wire::Bytes bytes) {
  if (bytes.size() < wire::kBthSize || wire::DestinationOf(bytes) != wire::kManagementQpn) return;
  const std::optional<wire::Packet> packet = wire::Parse(bytes);
  const std::optional<wire::CmMessage> message = packet ? wire::ParseCm(*packet) : std::nullopt;

  if (message && message->kind == wire::CmKind::kReq) {
    const std::optional<wire::IpHeader> header = wire::IpHeader::In(*message);
    const PortTable::Claim* listener =
        header ? ports_.ListenerFor(message->service_id, header->destination) : nullptr;
    const auto mailbox = listener != nullptr ? mailboxes_.find(listener->owner) : mailboxes_.end();
    if (mailbox != mailboxes_.end())
      return Post(mailbox->second, listener->binding.id, route, bytes);
    Answer(route, cm::Rejection(*message, wire::RejectReason::kInvalidServiceId));
  } else if (message && message->remote_id != wire::CommId{}) {
    if (const auto answer = cm::AnswerToUnknown(*message)) Answer(route, *answer);
  } else {
    // A requester that gives up knows no id to name. What is malformed, all count.
    for (const auto& [member, mailbox] : mailboxes_)
      Post(mailbox, 0, route, message ? bytes : wire::Bytes());
  }
}

void Switchboard::Answer(const wire::Route& arrived_by, const wire::CmMessage& answer) {
  sender_.Queue(arrived_by.Reversed(), wire::EncodeCm(answer, wire::Psn(), sender_.Buffer()));
}

}  // namespace urxe::broker
