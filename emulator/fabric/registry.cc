#include "emulator/fabric/registry.h"

#include <sys/stat.h>

#include <cerrno>

#include "emulator/fabric/proxy.h"

namespace urxe::fabric {

BrokerAddress RegistryAddress(const FabricId& place) {
  return BrokerAddress(place, fmt::format("/registry{}", kRegistryVersion));
}

Result<Fd> Publish(const FabricId& place, RegistryMessage::Kind kind, int file) {
  auto connection =
      proxy::Connect(RegistryAddress(place), SOCK_NONBLOCK, Request::Kind::kAdmitToRegistry);
  if (!connection) return connection;
  const RegistryMessage message{kind};
  if (!SendWithFd(**connection, std::as_bytes(std::span(&message, 1)), file))
    return Cannot("reach the fabric's broker");
  return connection;
}

Result<Mapping> MapPublished(int file, size_t least) {
  struct stat status {};
  if (fstat(file, &status) != 0 || static_cast<size_t>(status.st_size) < least)
    return Refuse(EPROTO, "another version of urxe is on this fabric");
  return Mapping::Shared(file, 0, status.st_size);
}

Result<RegistryQuery> RegistryQuery::Open(const FabricId& place) {
  return Connect(RegistryAddress(place), 0).map([](Fd made) {
    return RegistryQuery(std::move(made));
  });
}

Result<Response> RegistryQuery::Ask(RegistryMessage message) {
  // If this fails, so does the receive, with the better message.
  send(*connection_, &message, sizeof(message), MSG_NOSIGNAL);
  return ReceiveAnswer(*connection_);
}

}  // namespace urxe::fabric
