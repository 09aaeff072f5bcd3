#ifndef URXE_EMULATOR_FABRIC_BROKER_CLIENT_H_
#define URXE_EMULATOR_FABRIC_BROKER_CLIENT_H_

#include <cstdint>
#include <string>

#include "emulator/fabric/protocol.h"
#include "emulator/fabric/shm_directory.h"
#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"

namespace urxe::fabric {

// A process's connection to its fabric's broker. What it borrows goes back when it ends.
class BrokerClient {
 public:
  // Joins a fabric that is running; ECONNREFUSED if it is not.
  static Result<BrokerClient> Join(const Place& place);
  // Starts the broker first if need be. Port 0 founds a fabric on a free port.
  static Result<BrokerClient> JoinOrFound(const Place& place, const std::string& broker_program);

  uint16_t Port() const { return port_; }
  // False once that has been killed.
  bool HasBroker() const;

  // A range of QPNs, and the socket that receives their packets.
  Result<Grant> BorrowRange() { return Ask({Request::Kind::kRange}); }
  // That of any process's range, to look at and not to read from. ENOENT if there is none.
  Result<Fd> SocketOf(uint32_t range);
  // Holds the QpnHistory of a range that it has borrowed.
  Result<Mapping> OpenQpnHistory(uint32_t range);
  // Holds a fabric::Testament.
  Result<Mapping> OpenPendingAcks();
  // Holds fabric::Farewells.
  Result<Mapping> OpenPendingDisconnects();
  Result<Fd> OpenMailbox();
  // Holds fabric::RemoteQps.
  Result<Mapping> OpenRemoteQps();
  void ReportStale(wire::CommId id) {
    Ask({Request::Kind::kStale, {.id = static_cast<uint32_t>(id)}});
  }

  // Holds the Directory, and makes this process a tenant. It must come before the first range.
  Result<Mapping> OpenDirectory();
  // These hold a link::ShmRing.
  Result<Mapping> OfferRing(ShmPeer reader);
  struct Offer {
    ShmPeer writer;
    Mapping memory;
  };
  Result<Offer> FetchRing();

  // Returns the port.
  Result<uint16_t> Bind(const Binding& binding);
  void Unbind(const Binding& binding) { Ask({Request::Kind::kUnbind, binding}); }

 private:
  static Result<BrokerClient> Greet(Fd connection);
  Result<Grant> Ask(const Request& request);
  Result<Mapping> AskForMemory(const Request& request, size_t size);

  Fd connection_;
  Fd parked_sockets_;
  uint16_t port_ = 0;
  bool out_of_step_ = false;
};

}  // namespace urxe::fabric

#endif  // URXE_EMULATOR_FABRIC_BROKER_CLIENT_H_
