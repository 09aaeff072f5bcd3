#include "emulator/broker/socket_pool.h"

#include <cerrno>
#include <climits>

#include "emulator/link/udp_socket.h"

namespace urxe::broker {

Result<SocketPool> SocketPool::Open(const fabric::FabricId& place) {
  auto pair = fabric::OpenSocketPair(0);
  if (!pair) return Pass(pair);
  SocketPool pool;
  pool.place_ = place;
  pool.parked_sockets_ = std::move(pair->front());
  pool.parking_ = std::move(pair->back());
  const int most = INT_MAX;
  setsockopt(*pool.parking_, SOL_SOCKET, SO_SNDBUF, &most, sizeof(most));
  if (auto grown = pool.Grow(); !grown) return Pass(grown);
  return pool;
}

Result<uint32_t> SocketPool::Lend() {
  if (free_.empty()) {
    if (auto grown = Grow(); !grown) return Pass(grown);
    return sockets_.size() - 1;
  }
  const uint32_t range = free_.front();
  free_.pop_front();
  link::Drain(Socket(range));
  return range;
}

Result<> SocketPool::Grow() {
  if (sockets_.size() == link::kRanges) {
    return Refuse(ENOMEM, "all {} QPN ranges of the fabric are lent; use --isolate",
                  link::kRanges - 1);
  }
  auto socket = link::JoinSocketGroup(place_.netdev, place_.port);
  if (!socket) return Pass(socket);
  // A full parking socket matters only if the broker is killed, so it is no reason to refuse.
  fabric::SendResponse(*parking_, 0, **socket);
  sockets_.push_back(std::move(*socket));
  return {};
}

}  // namespace urxe::broker
