// The messages between a fabric's broker and its members, which are the shards of the processes
// that use it.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "emulator/fabric/binding.h"
#include "emulator/link/frame.h"
#include "emulator/os/fd.h"
#include "emulator/os/result.h"
#include "emulator/wire/cm_message.h"

namespace urxe::fabric {

// Raised with every change to the messages or to what is shared. Brokers of different versions
// do not find each other.
inline constexpr int kProtocolVersion = 9;

// Within a network namespace and for a user, this names a fabric.
struct FabricId {
  std::string netdev;  // Or "*" for all.
  uint16_t port;
};

// A new broker's first member is already connected on this descriptor.
inline constexpr int kFirstMemberFd = 3;

struct Request {
  enum class Kind : uint32_t {
    // These are answered, with what the comment says.
    kRange,               // A range of QPNs, and its socket.
    kQpnHistory,          // The memory of the QpnHistory of its range `binding.id`.
    kPendingAcks,         // The memory of the member's PendingAcks.
    kPendingDisconnects,  // The memory of its PendingDisconnects. It then gets CM events.
    kRemoteQps,           // The memory of the fabric's RemoteQps.
    kQpDirectory,         // The memory of the fabric's QpDirectory.
    kBacklogs,            // The memory of the fabric's Backlogs.
    kDirectory,           // The memory of the ShmDirectory. Its next range makes it a ShmPeer.
    kEvents,              // A socket on which Events arrive.
    kBind,                // The port. A binding whose id is known is changed.
    kUnbind,
    // These notices get no answer, so the data path can send them. `binding.id` is their subject.
    kStale,     // This connection is to get Event::Kind::kStale.
    kWantRing,  // The member and this ShmPeer are to get a ring from the one to the other.
    kMeasure,   // The backlog of this range is to be brought up to date.
    // These bring a connection, which the broker takes as if it had accepted it. See proxy.h.
    kAdmitMember,
    kAdmitToRegistry,
    kAdmitShard,  // A member too, of the same process. A crowded fabric just closes it.
  };

  Kind kind;
  Binding binding;
};

// An unsolicited message from the broker to a member. It is lost if the member's socket is full.
struct Event {
  enum class Kind : uint32_t {
    kCmPacket,  // One that the kernel cannot steer. For a request, `id` is that of its binding.
    kStale,     // The connection `id` has turned out stale.
    kRingTo,    // These two bring the memory of a link::ShmRing, to or from the ShmPeer `id`.
    kRingFrom,
  };

  static Event Of(const wire::Route& route, wire::Bytes cm_packet);
  link::Frame AsFrame() const;

  Kind kind;
  uint32_t id;
  wire::Route route;
  uint16_t size;
  uint16_t late;  // Nonzero for a request that has had to wait for its listener.
  std::array<std::byte, wire::kCmPacketSize> packet;
};

// Answers a request. A new member first gets one with the UDP port and the parking socket.
//
// Closing a UDP socket would renumber its group. So all of them are also parked in unread messages
// on a socket that every member holds, and outlive a broker that is killed.
struct Answer {
  int32_t error;
  uint32_t value;
  std::array<char, 248> cause;
};

// The first answer of a broker that lost the race to another: connect to that one.
inline constexpr int kTryAgain = EAGAIN;

// The abstract socket on which the broker listens.
struct BrokerAddress {
  explicit BrokerAddress(const FabricId& place, std::string_view suffix = "");
  const sockaddr* Get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{};
  socklen_t size;
};

// Anybody can connect to an abstract socket, or listen on one.
bool PeerIsSameUser(int connection);
// Returns no descriptor if the peer is another user.
Fd AcceptSameUser(int listener);

// Calls on the connection then give up on a broker that has been stopped.
void SetTimeouts(int connection);
// ECONNREFUSED if no broker is there. `flags` are those of socket().
Result<Fd> Connect(const BrokerAddress& address, int flags);
// Likewise, by way of a connection that the broker has already.
Result<Fd> ConnectThrough(int connection, int flags, Request::Kind admit);

// Two connected SOCK_SEQPACKET sockets. `flags` are those of socket().
Result<std::array<Fd, 2>> OpenSocketPair(int flags);

// `fd` may be -1. It never waits.
bool SendWithFd(int connection, std::span<const std::byte> message, int fd);
// The message must have just that size. The descriptor may be none.
Result<Fd> ReceiveWithFd(int connection, std::span<std::byte> message);

// A value, and perhaps a descriptor with it.
struct Response {
  uint32_t value = 0;
  Fd fd;
};

bool SendResponse(int connection, uint32_t value, int fd);
bool SendRefusal(int connection, const Refusal& refusal);
Result<Response> ReceiveAnswer(int connection);

}  // namespace urxe::fabric
