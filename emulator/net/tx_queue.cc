#include "emulator/net/tx_queue.h"

#include <algorithm>

#include "emulator/link/udp_socket.h"

namespace urxe::net {

void TxQueue::QueueCopy(link::Frame frame) {
  if (frame.count == 1) return links_.Queue(frame);
  const wire::Qpn reader = link::ReaderOf(frame.packet);
  const auto buffer = [&] { return links_.Buffer(frame.route, reader); };
  const wire::MutableBytes room = buffer();
  if (!HoldsTrain(room))
    return link::Uncouple(frame, buffer, [&](const link::Frame& packet) { links_.Queue(packet); });
  wire::Copy(frame.packet, room.data());
  frame.packet = room.first(frame.packet.size());
  links_.Queue(frame);
}

bool TxQueue::Reply(const wire::Route& route, const wire::Packet& reply,
                    transport::Network::Urgency urgency, wire::Qpn source) {
  const uint32_t index = page_->count.load(std::memory_order_relaxed);
  fabric::PendingAcks::Reply& entry = page_->replies[index];
  sources_[index] = source;
  entry.route = route;
  entry.size = wire::Encode(reply, entry.packet);
  page_->count.store(index + 1, std::memory_order_release);

  if (urgency == transport::Network::Urgency::kNow) {
    QueueReply(index);
    return true;
  }
  deferred_.set(index);
  for (uint32_t i = index; i-- > 0;) {
    const fabric::PendingAcks::Reply& earlier = page_->replies[i];
    if (deferred_[i] && wire::DestinationOf(earlier.packet) == reply.destination &&
        earlier.route == route) {
      deferred_.reset(i);
      return false;
    }
  }
  return true;
}

void TxQueue::QueueReply(uint32_t index) {
  const link::Frame frame = page_->replies[index].AsFrame();
  faulty_link_.IsBypassed() ? links_.Queue(frame) : faulty_link_.Send(frame, sources_[index]);
}

void TxQueue::QueueDeferred() {
  for (uint32_t i = 0; deferred_.any(); ++i) {
    if (deferred_[i]) QueueReply(i);
    deferred_.reset(i);
  }
}

Links::Sent TxQueue::Transmit() {
  QueueDeferred();
  const Links::Sent sent = links_.Transmit();
  fabric::PendingAcks::Page& finished = *page_;
  if (faulty_link_.HasDelayed()) {
    std::swap(page_, spare_);
    PublishHeldReplies();
  }
  finished.count.store(0, std::memory_order_release);
  return sent;
}

// A reply that a fault has only delayed must arrive, even if the process ends meanwhile.
void TxQueue::PublishHeldReplies() {
  constexpr uint32_t kMostLookedAt = fabric::PendingAcks::kCapacity / 2;
  uint32_t looked_at = 0;
  uint32_t count = 0;
  faulty_link_.Outward().VisitHeld([&](const link::Frame& frame) {
    fabric::PendingAcks::Reply& entry = page_->replies[count];
    if (!frame.damaged && frame.packet.size() <= entry.packet.size() &&
        wire::OpcodeByCode(wire::LoadBig<1>(frame.packet.data()))->IsResponse()) {
      entry = {frame.route, static_cast<uint8_t>(frame.packet.size())};
      std::ranges::copy(frame.packet, entry.packet.begin());
      ++count;
    }
    return ++looked_at < kMostLookedAt;
  });
  std::reverse(page_->replies.begin(), page_->replies.begin() + count);
  page_->count.store(count, std::memory_order_release);
}

}  // namespace urxe::net
