#include "emulator/transport/peer.h"

#include <algorithm>

namespace urxe::transport {
namespace {

constexpr uint64_t kLowestBound = 16 << 10;
// A larger window only pushes the packets out of the processor's cache before they are read.
constexpr uint64_t kHighestBound = 1 << 20;
// The window grows by this fraction for each round trip without loss.
constexpr uint64_t kGrowthDivisor = 8;

}  // namespace

// The other half of the buffer takes the turn that oversteps the window.
Peer::Peer(size_t socket_buffer)
    : ceiling_(std::clamp<uint64_t>(socket_buffer / 2, kLowestBound, kHighestBound)),
      bound_(ceiling_) {}

void Peer::Update(Sender& sender, uint64_t in_flight, bool wants_turn) {
  in_flight_ += in_flight - sender.in_flight_;
  sender.in_flight_ = in_flight;
  if (wants_turn && !sender.waiting_) {
    sender.waiting_ = true;
    waiting_.push_back(&sender);
  }
}

void Peer::Leave(Sender& sender) {
  Update(sender, 0, false);
  if (sender.waiting_) std::erase(waiting_, &sender);
  sender.waiting_ = false;
}

void Peer::OnDelivered(uint64_t cost) {
  bound_ = std::min(ceiling_, bound_ + cost / kGrowthDivisor);
}

void Peer::OnLoss() { bound_ = std::max(kLowestBound, bound_ / 2); }

void Peer::Serve(Time now) {
  while (in_flight_ < bound_ && !waiting_.empty()) {
    Sender* sender = waiting_.front();
    waiting_.pop_front();
    sender->waiting_ = false;
    sender->TakeTurn(now, std::min<uint64_t>(kTurnBytes, bound_));
  }
}

}  // namespace urxe::transport
