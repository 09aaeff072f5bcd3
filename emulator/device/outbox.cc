#include "emulator/device/outbox.h"

namespace urxe::device {

bool Outbox::Reply(const wire::Route& route, const wire::Packet& reply,
                   transport::Host::Urgency urgency) {
  if (testament_.count.load(std::memory_order_relaxed) == fabric::Testament::kCapacity) Flush();
  const uint32_t index = testament_.count.load(std::memory_order_relaxed);
  fabric::Testament::Reply& entry = testament_.replies[index];
  entry.route = route;
  entry.size = wire::Encode(reply, entry.packet);
  testament_.count.store(index + 1, std::memory_order_release);

  if (urgency == transport::Host::Urgency::kNow) {
    entry.QueueOn(sender_);
    return true;
  }
  deferred_.set(index);
  for (uint32_t i = index; i-- > 0;) {
    const fabric::Testament::Reply& earlier = testament_.replies[i];
    if (deferred_[i] && wire::DestinationOf(earlier.packet) == reply.destination &&
        earlier.route == route) {
      deferred_.reset(i);
      return false;
    }
  }
  return true;
}

void Outbox::QueueDeferred() {
  for (uint32_t i = 0; deferred_.any(); ++i) {
    if (deferred_[i]) testament_.replies[i].QueueOn(sender_);
    deferred_.reset(i);
  }
}

void Outbox::Flush() {
  QueueDeferred();
  if (!sender_.Empty()) sender_.Flush();
  testament_.count.store(0, std::memory_order_release);
}

void Outbox::FlushUrgent() {
  if (!sender_.Empty()) Flush();
}

}  // namespace urxe::device
