#include "emulator/broker/unread_messages.h"

#include <algorithm>
#include <map>

#include "emulator/cm/answers.h"

namespace urxe::broker {
namespace {

using fabric::PendingDisconnects;

class Updater final : public link::Listener {
 public:
  Updater(PendingDisconnects& disconnects, link::Listener& others) : others_(others) {
    const uint32_t count = std::min(disconnects.ever_used.load(), PendingDisconnects::kCapacity);
    for (PendingDisconnects::Entry& entry : std::span(disconnects.entries).first(count)) {
      const PendingDisconnects::Packet* packet = entry.Current();
      if (packet != nullptr && packet->rejecter != wire::CommId{})
        rejections_[packet->rejecter] = {&entry, *packet};
    }
  }

  bool NothingToUpdate() const { return rejections_.empty(); }

  void OnFrame(const link::Frame& frame) override {
    if (frame.damaged || !Update(frame)) others_.OnFrame(frame);
  }

 private:
  struct Rejection {
    PendingDisconnects::Entry* entry;
    PendingDisconnects::Packet packet;
  };

  bool Update(const link::Frame& frame) {
    const std::optional<wire::CmMessage> message = wire::ParseCm(frame.packet);
    const auto found = message ? rejections_.find(message->remote_id) : rejections_.end();
    if (found == rejections_.end()) return false;
    const auto& [entry, packet] = found->second;
    const auto last_message = cm::LastMessageAfter(*message, packet.peer_qpn);
    if (!last_message || frame.route.source != packet.route.destination) return false;
    entry->Set(packet.route, *last_message);
    return true;
  }

  link::Listener& others_;
  std::map<wire::CommId, Rejection> rejections_;
};

}  // namespace

void UpdatePendingDisconnects(PendingDisconnects& disconnects, int socket,
                              link::UdpReceiver& receiver, link::Listener& others) {
  // Bounded, because peers may still be sending.
  constexpr int kMostReads = 1024;
  Updater updater(disconnects, others);
  if (updater.NothingToUpdate()) return;
  for (int i = 0; i < kMostReads && receiver.Receive(socket, updater); ++i) {
  }
}

}  // namespace urxe::broker
