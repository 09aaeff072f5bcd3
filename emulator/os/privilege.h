#pragma once

namespace urxe {

// Whether this thread has a capability of Linux, such as CAP_NET_RAW.
bool HasPrivilege(int capability);
// Some capabilities count only in the initial namespace, and not in a rootless container.
bool InInitialUserNamespace();

}  // namespace urxe
