#ifndef URXE_EMULATOR_BROKER_RING_EXCHANGE_H_
#define URXE_EMULATOR_BROKER_RING_EXCHANGE_H_

#include <map>
#include <utility>

#include "emulator/fabric/shm_directory.h"
#include "emulator/fabric/protocol.h"
#include "emulator/os/mapping.h"

namespace urxe::broker {

// Keeps the directory, and makes the rings between tenants. A ring goes to its writer at once, and
// waits here until its reader fetches it.
class RingExchange {
 public:
  using Tenant = fabric::Tenant;

  Result<Fd> OpenDirectory();
  // Returns the tenant, which is a new one for kNone. The directory must have been opened.
  Tenant Enter(Tenant tenant, uint32_t range);
  void Remove(Tenant tenant);

  Result<Fd> Offer(Tenant writer, Tenant reader);
  // The value is the writer.
  Result<fabric::Grant> Fetch(Tenant reader);

 private:
  using Offers = std::map<std::pair<Tenant, Tenant>, Fd>;  // By reader and writer.

  fabric::Directory& Directory() { return directory_.As<fabric::Directory>(); }
  Offers::iterator FirstOfferTo(Tenant reader);

  Fd directory_file_;
  Mapping directory_;
  uint32_t tenants_ever_ = 0;
  Offers offers_;
};

}  // namespace urxe::broker

#endif  // URXE_EMULATOR_BROKER_RING_EXCHANGE_H_
