#include "emulator/broker/pending_sender.h"

#include <algorithm>
#include <array>

namespace urxe::broker {
namespace {

using std::chrono::milliseconds;

constexpr std::array kAttempts = {milliseconds(0), milliseconds(100), milliseconds(400)};
// A thousand at once would overflow the peer's socket.
constexpr auto kSpacing = std::chrono::microseconds(20);

}  // namespace

void PendingSender::Send(const fabric::PendingAcks& pending_acks) {
  for (const fabric::PendingAcks::Page& page : pending_acks.pages) {
    const uint32_t count = std::min(page.count.load(), fabric::PendingAcks::kCapacity);
    for (uint32_t i = 0; i < count; ++i) sender_.Queue(page.replies[i].AsFrame());
  }
}

void PendingSender::Send(const fabric::PendingDisconnects& disconnects, Time now) {
  const uint32_t count =
      std::min(disconnects.ever_used.load(), fabric::PendingDisconnects::kCapacity);
  for (uint32_t i = 0; i < count; ++i) {
    const fabric::PendingDisconnects::Packet* packet = disconnects.entries[i].Current();
    if (packet == nullptr) continue;
    for (const milliseconds delay : kAttempts) due_.emplace(now + delay, *packet);
    now += kSpacing;
  }
}

void PendingSender::OnTimer(Time now) {
  while (!Done() && due_.begin()->first <= now) {
    const fabric::PendingDisconnects::Packet packet = due_.extract(due_.begin()).mapped();
    const wire::MutableBytes buffer = sender_.Buffer().first(wire::kCmPacketSize);
    std::fill(std::ranges::copy(packet.head, buffer.begin()).out, buffer.end(), std::byte{0});
    sender_.Queue(packet.route, buffer.size());
  }
}

}  // namespace urxe::broker
