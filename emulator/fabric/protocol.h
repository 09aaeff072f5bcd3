// What a fabric's broker and its members say to each other.
#ifndef URXE_EMULATOR_FABRIC_PROTOCOL_H_
#define URXE_EMULATOR_FABRIC_PROTOCOL_H_

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "emulator/fabric/binding.h"
#include "emulator/os/fd.h"
#include "emulator/os/result.h"
#include "emulator/wire/cm_message.h"

namespace urxe::fabric {

// Raised with every change to the messages or to the testament. Brokers of different versions
// do not find each other.
inline constexpr int kProtocolVersion = 5;

// Within a network namespace and for a user, this names a fabric.
struct Place {
  std::string netdev;
  uint16_t port;
};

// A new broker's first member is already connected on this descriptor.
inline constexpr int kFirstMemberFd = 3;

struct Request {
  // And what it is answered with.
  enum class Kind : uint32_t {
    kRange,               // A range of QPNs, and its socket.
    kPendingAcks,         // The memory of a Testament.
    kPendingDisconnects,  // The memory of Farewells.
    kMailbox,             // A socket on which Letters arrive.
    kBind,                // The port. A binding whose id is known is changed.
    kUnbind,
    kSocket,      // The socket of the range whose number is `binding.id`.
    kDirectory,   // The memory of the Directory. Whoever borrows a range after this is a tenant.
    kOfferRing,   // The memory of a new ring to the tenant `binding.id`.
    kFetchRing,   // That of a ring from another tenant, and which that is.
    kRemoteQps,   // The memory of the fabric's RemoteQps.
    kStale,       // Nothing. The connection whose id is `binding.id` gets a Letter.
    kQpnHistory,  // That of the QpnHistory of its range `binding.id`.
    // These bring a connection, which the broker takes as if it had accepted it. See door.h.
    kAdmitMember,
    kAdmitToRegistry,
  };

  Kind kind;
  Binding binding;
};

// A CM message that names no connection, and so cannot be steered to a process.
struct Letter {
  uint32_t listener;   // For a request, the id of its binding.
  wire::CommId stale;  // Unless 0, there is no packet: this connection has turned out stale.
  wire::Route route;
  uint16_t size;
  std::array<std::byte, wire::kCmPacketSize> packet;
};

// Greets a member, with the port and the vault, and answers each of its requests.
//
// Closing a socket would renumber its group. So all are parked in unread messages on the vault,
// which every member holds, and outlive a broker that is killed.
struct Answer {
  int32_t error;
  uint32_t value;
  std::array<char, 248> cause;
};

// The greeting of a broker that lost the race to another: connect to that one.
inline constexpr int kTryAgain = EAGAIN;

// The abstract socket on which the broker listens.
struct BrokerAddress {
  explicit BrokerAddress(const Place& place, std::string_view suffix = "");
  const sockaddr* Get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{};
  socklen_t size;
};

// Anybody can connect to an abstract socket, or listen on one.
bool PeerIsSameUser(int connection);
// None if it is another user's.
Fd AcceptSameUser(int listener);

// Calls on the connection then give up on a broker that has been stopped.
void LimitWaiting(int connection);
// ECONNREFUSED if no broker is there. `flags` are those of socket().
Result<Fd> Connect(const BrokerAddress& address, int flags);

// `fd` may be -1. It never waits.
bool SendWithFd(int connection, std::span<const std::byte> message, int fd);
// The message must have just that size. The descriptor may be none.
Result<Fd> ReceiveWithFd(int connection, std::span<std::byte> message);

// A value, and perhaps a descriptor with it.
struct Grant {
  uint32_t value = 0;
  Fd fd;
};

bool SendGrant(int connection, uint32_t value, int fd);
bool SendRefusal(int connection, const Refusal& refusal);
Result<Grant> ReceiveAnswer(int connection);

}  // namespace urxe::fabric

#endif  // URXE_EMULATOR_FABRIC_PROTOCOL_H_
