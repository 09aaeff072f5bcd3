// The life of a victim. It writes each phase that it enters to its standard output, as one byte.
#pragma once

#include <cstdint>

namespace urxe::test {

// The first is that of `urxe run`, before it becomes the victim.
enum Phase : uint8_t { kPreparing, kStarting, kConnecting, kMoving, kClosing, kPhases };

}  // namespace urxe::test
