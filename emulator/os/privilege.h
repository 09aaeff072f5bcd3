#pragma once

#include "emulator/os/result.h"

namespace urxe {

// Whether this thread has a capability of Linux, such as CAP_NET_RAW.
bool HasPrivilege(int capability);
bool HasAnyPrivilege();
// Some capabilities count only in the initial namespace, and not in a rootless container.
bool InInitialUserNamespace();

// As unshare. Without the privilege for that, the process also enters a user namespace, where it
// keeps its ids and has every capability. Returns whether it has.
Result<bool> EnterNamespaces(int kinds);
void DropPrivileges();

}  // namespace urxe
