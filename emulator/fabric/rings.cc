#include "emulator/fabric/rings.h"

#include <algorithm>
#include <utility>

namespace urxe::fabric {
namespace {

// A bare base header, with one of the opcodes that are left to manufacturers.
constexpr std::byte kWakeUpOpcode{0xff};
// Small, so that ACKs leave before a window has run dry.
constexpr size_t kBytesAtOnce = 64 << 10;

}  // namespace

bool Rings::IsWakeUp(wire::Bytes packet) {
  return packet.size() == wire::kBthSize && packet.front() == kWakeUpOpcode;
}

void Rings::AddOutward(ShmPeer reader, Mapping ring) {
  const auto found = outward_.find(reader);
  if (found != outward_.end() && !found->second.ring) found->second.ring.emplace(std::move(ring));
}

void Rings::AddInward(ShmPeer writer, Mapping ring) {
  inward_.push_back({link::RingReader(std::move(ring)), writer});
  if (!asleep_) inward_.back().ring.WakeUp();
  changes_reviewed_.reset();  // The writer may have gone meanwhile.
}

const link::RingWriter* Rings::InUse(uint32_t range) const {
  const auto found = outward_.find(ShmPeerOf(range));
  return found != outward_.end() && found->second.in_use ? &*found->second.ring : nullptr;
}

link::RingWriter* Rings::To(uint32_t range, const wire::Route& route) {
  const ShmPeer reader = ShmPeerOf(range);
  if (reader == ShmPeer::kNone) return nullptr;
  if (latest_ == nullptr || latest_->reader != reader)
    latest_ = &outward_.try_emplace(reader, Outward{.reader = reader}).first->second;
  Outward& outward = *latest_;
  if (!outward.in_use) {
    if (!outward.requested)
      outward.requested = broker_.Notify(Request::Kind::kWantRing, static_cast<uint32_t>(reader));
    if (!outward.ring || !outward.ring->HasReader()) return nullptr;
    udp_.Transmit();
    outward.in_use = true;
  }
  outward.route = route;
  if (!std::exchange(outward.written, true)) written_.push_back(&outward);
  return &*outward.ring;
}

void Rings::WakeReaders() {
  for (Outward* outward : written_) {
    outward->written = false;
    if (!outward->ring->MustWake()) continue;
    const wire::MutableBytes wake_up = udp_.Buffer().first(wire::kBthSize);
    std::ranges::fill(wake_up, std::byte{0});
    wake_up.front() = kWakeUpOpcode;
    wire::StoreBig<4>(&wake_up[4], FirstRangeOf(outward->reader) << link::kRangeBits);
    udp_.Queue(outward->route, wake_up.size());
  }
  written_.clear();
}

bool Rings::Receive(link::Listener& listener, const std::function<void()>& read_sockets) {
  if (changes_reviewed_ != Directory().changes) DropDeadPeers();
  bool any = false;
  for (Inward& inward : inward_) any |= inward.in_use && inward.ring.Read(listener, kBytesAtOnce);
  // From the start each time: the sockets may have held the wake-up for a ring that seemed empty.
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
  return changes_reviewed_ == Directory().changes &&
         std::ranges::all_of(inward_, [](Inward& inward) { return inward.ring.Sleep(); });
}

void Rings::WakeUp() {
  asleep_ = false;
  for (Inward& inward : inward_) inward.ring.WakeUp();
}

void Rings::DropDeadPeers() {
  changes_reviewed_ = Directory().changes;
  WakeReaders();
  latest_ = nullptr;
  std::erase_if(outward_, [&](const auto& entry) { return !Directory().Has(entry.first); });
  std::erase_if(inward_, [&](const Inward& inward) {
    if (Directory().Has(inward.writer)) return false;
    if (inward.ring.Empty()) return true;
    changes_reviewed_.reset();
    return false;
  });
}

}  // namespace urxe::fabric
