#include "emulator/fabric/pending_disconnects.h"

#include <algorithm>

namespace urxe::fabric {

const PendingDisconnects::Packet* PendingDisconnects::Entry::Current() const {
  const uint8_t place = current;
  return place == 1 || place == 2 ? &packets[place - 1] : nullptr;
}

void PendingDisconnects::Entry::Set(const wire::Route& route, const wire::CmMessage& last_message) {
  std::array<std::byte, wire::kCmPacketSize> bytes;
  wire::EncodeCm(last_message, wire::Psn(), bytes);
  const uint8_t spare = current == 1 ? 2 : 1;
  Packet& packet = packets[spare - 1];
  packet.route = route;
  std::copy_n(bytes.begin(), packet.head.size(), packet.head.begin());
  packet.rejecter =
      last_message.kind == wire::CmKind::kRej ? last_message.local_id : wire::CommId{};
  packet.peer_qpn = last_message.qpn;
  current = spare;
}

}  // namespace urxe::fabric
