#ifndef URXE_EMULATOR_BROKER_RING_EXCHANGE_H_
#define URXE_EMULATOR_BROKER_RING_EXCHANGE_H_

#include <map>
#include <utility>

#include "emulator/fabric/protocol.h"
#include "emulator/fabric/shm_directory.h"
#include "emulator/os/mapping.h"

namespace urxe::broker {

// Keeps the directory, and makes the rings between tenants. A ring goes to its writer at once, and
// waits here until its reader fetches it.
class RingExchange {
 public:
  using ShmPeer = fabric::ShmPeer;

  Result<Fd> OpenDirectory();
  // Returns the tenant, which is a new one for kNone. The directory must have been opened.
  ShmPeer Enter(ShmPeer shm_peer, uint32_t range);
  void Remove(ShmPeer shm_peer);

  Result<Fd> Offer(ShmPeer writer, ShmPeer reader);
  // The value is the writer.
  Result<fabric::Grant> Fetch(ShmPeer reader);

 private:
  using Offers = std::map<std::pair<ShmPeer, ShmPeer>, Fd>;  // By reader and writer.

  fabric::ShmDirectory& ShmDirectory() { return directory_.As<fabric::ShmDirectory>(); }
  Offers::iterator FirstOfferTo(ShmPeer reader);

  Fd directory_file_;
  Mapping directory_;
  uint32_t shm_peers_ever_ = 0;
  Offers offers_;
};

}  // namespace urxe::broker

#endif  // URXE_EMULATOR_BROKER_RING_EXCHANGE_H_
