#ifndef URXE_EMULATOR_FABRIC_PROXY_H_
#define URXE_EMULATOR_FABRIC_PROXY_H_

#include "emulator/fabric/protocol.h"

// A broker serves one user. A process that may become another connects beforehand, and later gets
// its connections by passing them through that one. These need the process's lock.
namespace urxe::fabric::proxy {

// Nothing, unless the process can change its user.
void Open(const Place& place);
// Nothing, if it has.
void Close();

// As fabric::Connect. `admit` says to the broker what the address does.
Result<Fd> Connect(const BrokerAddress& address, int flags, Request::Kind admit);

}  // namespace urxe::fabric::proxy

#endif  // URXE_EMULATOR_FABRIC_PROXY_H_
