#pragma once

#include "emulator/fabric/protocol.h"

// A broker serves one user. A process that may become another connects beforehand, and later gets
// its connections by passing them through that one. Open and Close need the process's lock.
namespace urxe::fabric::proxy {

// Makes that connection, if the process can change its user.
void Open(const FabricId& place);
// Closes it, unless the process has changed its user.
void Close();

// As fabric::Connect. `admit` tells the broker which of its sockets `address` is.
Result<Fd> Connect(const BrokerAddress& address, int flags, Request::Kind admit);

}  // namespace urxe::fabric::proxy
