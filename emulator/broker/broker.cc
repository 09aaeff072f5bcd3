#include "emulator/broker/broker.h"

#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "emulator/fabric/testament.h"
#include "emulator/link/udp_socket.h"

namespace urxe::broker {
namespace {

Result<Fd> Listen(const fabric::Place& place) {
  Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
  const fabric::BrokerAddress address(place);
  if (listener && bind(*listener, address.Get(), address.size) == 0 &&
      listen(*listener, SOMAXCONN) == 0) {
    return listener;
  }
  if (errno == EADDRINUSE) return Refuse(fabric::kTryAgain, "the broker's socket is taken");
  return Cannot("listen for the fabric's processes");
}

Result<uint16_t> FindPortFree(const fabric::Place& place) {
  auto port = link::FindPortFree(place.netdev, place.port);
  if (!port && port.error().error == EADDRINUSE) {
    return Refuse(EADDRINUSE,
                  "UDP port {} on {} is in use by another program or user, or by a run whose "
                  "broker was killed",
                  place.port, place.netdev);
  }
  return port;
}

}  // namespace

Result<Broker> Broker::Open(fabric::Place place) {
  if (place.port == 0) {
    auto port = FindPortFree(place);
    if (!port) return Pass(port);
    place.port = *port;
  }
  // The name first: of brokers that start together, only one may probe the port.
  auto listener = Listen(place);
  if (!listener) return Pass(listener);
  if (auto free = FindPortFree(place); !free) return Pass(free);
  auto pool = SocketPool::Open(place);
  if (!pool) return Pass(pool);
  return Broker(place.port, std::move(*listener), std::move(*pool));
}

Broker::Broker(uint16_t port, Fd listener, SocketPool pool)
    : port_(port),
      listener_(std::move(listener)),
      pool_(std::move(pool)),
      sender_(pool_.Socket(0), port) {}

void Broker::Serve(Fd first_member) {
  Greet(std::move(first_member));
  std::vector<pollfd> watched;
  while (!members_.empty()) {
    watched = {{*listener_, POLLIN}, {pool_.Socket(0), POLLIN}};
    for (const Member& member : members_) watched.push_back({*member.connection, POLLIN});
    if (poll(watched.data(), watched.size(), -1) < 0) continue;

    auto event = watched.begin() + 2;
    members_.remove_if([&](Member& member) {
      const bool left = (event++)->revents != 0 && !Answer(member);
      if (left) Bury(member);
      return left;
    });
    if (watched[0].revents != 0) Greet(Fd(accept(*listener_, nullptr, nullptr)));
    if (watched[1].revents != 0) link::Drain(pool_.Socket(0));
  }
}

void Broker::Greet(Fd connection) {
  if (connection && fabric::PeerIsSameUser(*connection) &&
      fabric::SendGrant(*connection, port_, pool_.Vault())) {
    members_.push_back({std::move(connection)});
  }
}

bool Broker::Answer(Member& member) {
  fabric::Request request{};
  if (recv(*member.connection, &request, sizeof(request), MSG_DONTWAIT) != sizeof(request))
    return false;
  const Result<> granted =
      request == fabric::Request::kRange ? LendRange(member) : OpenTestament(member);
  if (!granted) fabric::SendRefusal(*member.connection, granted.error());
  return true;
}

Result<> Broker::LendRange(Member& member) {
  auto range = pool_.Lend();
  if (!range) return Pass(range);
  member.ranges.push_back(*range);
  if (!fabric::SendGrant(*member.connection, *range, pool_.Socket(*range)))
    return Cannot("pass on a socket");
  return {};
}

Result<> Broker::OpenTestament(Member& member) {
  const Fd memory(memfd_create("urxe-testament", 0));
  if (!memory) return Cannot("allocate shared memory");
  if (auto sized = Resize(*memory, sizeof(fabric::Testament)); !sized) return sized;
  auto mapping = Mapping::Shared(*memory, 0, sizeof(fabric::Testament));
  if (!mapping) return Pass(mapping);
  member.testament = std::move(*mapping);
  if (!fabric::SendGrant(*member.connection, 0, *memory)) return Cannot("pass on shared memory");
  return {};
}

void Broker::Bury(const Member& member) {
  if (!member.testament.Bytes().empty()) {
    const auto& testament = member.testament.As<fabric::Testament>();
    const uint32_t count = std::min(testament.count.load(), fabric::Testament::kCapacity);
    for (uint32_t i = 0; i < count; ++i) testament.replies[i].QueueOn(sender_);
    sender_.Flush();
  }
  for (const uint32_t range : member.ranges) pool_.TakeBack(range);
}

}  // namespace urxe::broker
