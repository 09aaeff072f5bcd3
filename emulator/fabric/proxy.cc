#include "emulator/fabric/proxy.h"

#include <linux/capability.h>

#include "emulator/os/privilege.h"

namespace urxe::fabric::proxy {
namespace {

// Nothing is ever read from it, so children can share it.
struct Proxy {
  bool IsNeeded() const { return connection && geteuid() != user; }

  Fd connection;
  uid_t user;
};

// Never destroyed: the program may use RDMA until its very end.
Proxy& OfProcess() {
  static Proxy* const proxy = new Proxy;
  return *proxy;
}

}  // namespace

void Open(const FabricId& place) {
  Proxy& proxy = OfProcess();
  if (proxy.connection || (!HasPrivilege(CAP_SETUID) && getuid() == geteuid())) return;
  proxy = {fabric::Connect(BrokerAddress(place), SOCK_NONBLOCK).value_or(Fd()), geteuid()};
}

void Close() {
  if (!OfProcess().IsNeeded()) OfProcess().connection = Fd();
}

Result<Fd> Connect(const BrokerAddress& address, int flags, Request::Kind admit) {
  const Proxy& proxy = OfProcess();
  if (!proxy.IsNeeded()) return fabric::Connect(address, flags);
  return ConnectThrough(*proxy.connection, flags, admit);
}

}  // namespace urxe::fabric::proxy
