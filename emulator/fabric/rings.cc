#include "emulator/fabric/rings.h"

#include <algorithm>
#include <utility>

namespace urxe::fabric {
namespace {

// A bare base header, with one of the opcodes that are left to manufacturers.
constexpr std::byte kWakeUpOpcode{0xff};
// Little, so that ACKs leave before a window has run dry.
constexpr size_t kBytesAtOnce = 64 << 10;

}  // namespace

bool Rings::IsWakeUp(wire::Bytes packet) {
  return packet.size() == wire::kBthSize && packet.front() == kWakeUpOpcode;
}

Rings::Rings(BrokerClient& broker, Mapping directory, uint32_t first_range, link::UdpSender& udp)
    : broker_(broker), directory_(std::move(directory)), first_range_(first_range), udp_(udp) {}

const link::RingWriter* Rings::InUse(uint32_t range) const {
  const auto found = outward_.find(ShmPeerOf(range));
  return found != outward_.end() && found->second.in_use ? &*found->second.ring : nullptr;
}

link::RingWriter* Rings::To(uint32_t range, const wire::Route& route) {
  const ShmPeer reader = ShmPeerOf(range);
  if (reader == ShmPeer::kNone) return nullptr;
  if (latest_ == nullptr || latest_->reader != reader) latest_ = &Open(reader, route);
  if (!latest_->in_use) {
    if (!latest_->ring || !latest_->ring->HasReader()) return nullptr;
    udp_.Flush();
    latest_->in_use = true;
  }
  latest_->route = route;
  Visit(*latest_);
  return &*latest_->ring;
}

Rings::Outward& Rings::Open(ShmPeer reader, const wire::Route& route) {
  const auto [entry, is_new] = outward_.try_emplace(reader);
  Outward& outward = entry->second;
  if (!is_new) return outward;
  outward.reader = reader;
  outward.route = route;
  if (auto memory = broker_.OfferRing(reader)) {
    outward.ring.emplace(std::move(*memory));
    Visit(outward);
  }
  return outward;
}

void Rings::Visit(Outward& outward) {
  if (outward.visited) return;
  visited_.push_back(&outward);
  outward.visited = true;
}

void Rings::WakeReaders() {
  for (Outward* outward : visited_) {
    outward->visited = false;
    if (outward->in_use && !outward->ring->MustWake()) continue;
    const wire::MutableBytes wake_up = udp_.Buffer().first(wire::kBthSize);
    std::ranges::fill(wake_up, std::byte{0});
    wake_up.front() = kWakeUpOpcode;
    wire::StoreBig<4>(&wake_up[4], FirstRangeOf(outward->reader) << link::kRangeBits);
    udp_.Queue(outward->route, wake_up.size());
  }
  visited_.clear();
}

bool Rings::Receive(link::Listener& listener, const std::function<void()>& read_sockets) {
  if (changes_reviewed_ != Listed().changes) Review();
  bool any = false;
  for (Inward& inward : inward_) any |= inward.in_use && inward.ring.Read(listener, kBytesAtOnce);
  // From the start each time: the sockets may have held the knock for a ring that seemed empty.
  const auto has_begun = [](const Inward& each) { return !each.in_use && !each.ring.Empty(); };
  while (true) {
    const auto begun = std::ranges::find_if(inward_, has_begun);
    if (begun == inward_.end()) return any;
    read_sockets();
    begun->in_use = true;
    // All of it, since Drain has passed it over.
    any |= begun->ring.Read(listener, link::ShmRing::kCapacity);
  }
}

void Rings::Drain(link::Listener& listener) {
  for (Inward& inward : inward_) {
    if (inward.in_use) inward.ring.Read(listener, link::ShmRing::kCapacity);
  }
}

bool Rings::Sleep() {
  asleep_ = true;
  return changes_reviewed_ == Listed().changes &&
         std::ranges::all_of(inward_, [](Inward& inward) { return inward.ring.Sleep(); });
}

void Rings::WakeUp() {
  asleep_ = false;
  for (Inward& inward : inward_) inward.ring.WakeUp();
}

// Fetches new rings, and lets go of those of the dead.
void Rings::Review() {
  changes_reviewed_ = Listed().changes;
  while (Listed().has_offers[first_range_]) {
    auto offer = broker_.FetchRing();
    if (!offer) break;
    inward_.push_back({link::RingReader(std::move(offer->memory)), offer->writer});
    if (!asleep_) inward_.back().ring.WakeUp();
  }
  WakeReaders();
  latest_ = nullptr;
  std::erase_if(outward_, [&](const auto& entry) { return !Listed().Has(entry.first); });
  std::erase_if(inward_, [&](const Inward& inward) {
    if (Listed().Has(inward.writer)) return false;
    if (inward.ring.Empty()) return true;
    changes_reviewed_.reset();
    return false;
  });
}

}  // namespace urxe::fabric
