#include "emulator/broker/ring_exchange.h"

#include <fcntl.h>

#include "emulator/broker/shared_memory.h"
#include "emulator/link/shm_ring.h"
#include "emulator/os/entropy.h"

namespace urxe::broker {

Result<Fd> RingExchange::OpenDirectory() {
  if (!directory_file_) {
    auto file = ShareMemory("urxe-directory", sizeof(fabric::Directory), directory_);
    if (!file) return file;
    if (fcntl(**file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) != 0) return Cannot("seal the directory");
    directory_file_ = std::move(*file);
  }
  return Fd(dup(*directory_file_));
}

RingExchange::Tenant RingExchange::Enter(Tenant tenant, uint32_t range) {
  if (tenant == Tenant::kNone) tenant = Tenant{++tenants_ever_ * link::kRanges + range};
  Directory().tenants[range] = tenant;
  return tenant;
}

void RingExchange::Remove(Tenant tenant) {
  for (std::atomic<Tenant>& entry : Directory().tenants) {
    if (entry == tenant) entry = Tenant::kNone;
  }
  std::erase_if(offers_, [&](const auto& offer) {
    return offer.first.first == tenant || offer.first.second == tenant;
  });
  Directory().has_offers[FirstRangeOf(tenant)] = false;
  ++Directory().changes;
}

Result<Fd> RingExchange::Offer(Tenant writer, Tenant reader) {
  if (writer == Tenant::kNone || reader == Tenant::kNone || !Directory().Has(reader))
    return Refuse(ENOENT, "both processes must take packets through shared memory");
  Mapping ring;
  auto file = ShareMemory("urxe-ring", sizeof(link::ShmRing), ring);
  if (!file) return file;
  Entropy random;
  ring.As<link::ShmRing>().salt = uint64_t{random()} << 32 | random() | 1;
  offers_[{reader, writer}] = Fd(dup(**file));
  Directory().has_offers[FirstRangeOf(reader)] = true;
  ++Directory().changes;
  return file;
}

Result<fabric::Grant> RingExchange::Fetch(Tenant reader) {
  if (reader == Tenant::kNone) return Refuse(ENOENT, "no ring is waiting");
  const auto first = FirstOfferTo(reader);
  auto offer = first == offers_.end() ? Offers::node_type() : offers_.extract(first);
  Directory().has_offers[FirstRangeOf(reader)] = FirstOfferTo(reader) != offers_.end();
  if (!offer) return Refuse(ENOENT, "no ring is waiting");
  return fabric::Grant{static_cast<uint32_t>(offer.key().second), std::move(offer.mapped())};
}

RingExchange::Offers::iterator RingExchange::FirstOfferTo(Tenant reader) {
  const auto offer = offers_.lower_bound({reader, Tenant::kNone});
  return offer != offers_.end() && offer->first.first == reader ? offer : offers_.end();
}

}  // namespace urxe::broker
