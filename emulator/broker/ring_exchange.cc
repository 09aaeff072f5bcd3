#include "emulator/broker/ring_exchange.h"

#include <fcntl.h>

#include "emulator/broker/shared_memory.h"
#include "emulator/link/shm_ring.h"
#include "emulator/os/entropy.h"

namespace urxe::broker {

Result<Fd> RingExchange::OpenDirectory() {
  if (!directory_file_) {
    auto file = ShareMemory("urxe-directory", sizeof(fabric::ShmDirectory), directory_);
    if (!file) return file;
    if (fcntl(**file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) != 0) return Cannot("seal the directory");
    directory_file_ = std::move(*file);
  }
  return Fd(dup(*directory_file_));
}

RingExchange::ShmPeer RingExchange::Enter(ShmPeer shm_peer, uint32_t range) {
  if (shm_peer == ShmPeer::kNone) shm_peer = ShmPeer{++shm_peers_ever_ * link::kRanges + range};
  ShmDirectory().shm_peers[range] = shm_peer;
  return shm_peer;
}

void RingExchange::Remove(ShmPeer shm_peer) {
  for (std::atomic<ShmPeer>& entry : ShmDirectory().shm_peers) {
    if (entry == shm_peer) entry = ShmPeer::kNone;
  }
  std::erase_if(offers_, [&](const auto& offer) {
    return offer.first.first == shm_peer || offer.first.second == shm_peer;
  });
  ShmDirectory().has_offers[FirstRangeOf(shm_peer)] = false;
  ++ShmDirectory().changes;
}

Result<Fd> RingExchange::Offer(ShmPeer writer, ShmPeer reader) {
  if (writer == ShmPeer::kNone || reader == ShmPeer::kNone || !ShmDirectory().Has(reader))
    return Refuse(ENOENT, "both processes must take packets through shared memory");
  Mapping ring;
  auto file = ShareMemory("urxe-ring", sizeof(link::ShmRing), ring);
  if (!file) return file;
  Entropy random;
  ring.As<link::ShmRing>().salt = uint64_t{random()} << 32 | random() | 1;
  offers_[{reader, writer}] = Fd(dup(**file));
  ShmDirectory().has_offers[FirstRangeOf(reader)] = true;
  ++ShmDirectory().changes;
  return file;
}

Result<fabric::Grant> RingExchange::Fetch(ShmPeer reader) {
  if (reader == ShmPeer::kNone) return Refuse(ENOENT, "no ring is waiting");
  const auto first = FirstOfferTo(reader);
  auto offer = first == offers_.end() ? Offers::node_type() : offers_.extract(first);
  ShmDirectory().has_offers[FirstRangeOf(reader)] = FirstOfferTo(reader) != offers_.end();
  if (!offer) return Refuse(ENOENT, "no ring is waiting");
  return fabric::Grant{static_cast<uint32_t>(offer.key().second), std::move(offer.mapped())};
}

RingExchange::Offers::iterator RingExchange::FirstOfferTo(ShmPeer reader) {
  const auto offer = offers_.lower_bound({reader, ShmPeer::kNone});
  return offer != offers_.end() && offer->first.first == reader ? offer : offers_.end();
}

}  // namespace urxe::broker
