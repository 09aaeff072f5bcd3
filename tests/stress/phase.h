// The life of a victim. It writes each phase that it enters to its standard output, as one byte.
#ifndef URXE_TESTS_STRESS_PHASE_H_
#define URXE_TESTS_STRESS_PHASE_H_

#include <cstdint>

namespace urxe::test {

// The first is that of `urxe run`, before it becomes the victim.
enum Phase : uint8_t { kPreparing, kStarting, kConnecting, kMoving, kClosing, kPhases };

}  // namespace urxe::test

#endif  // URXE_TESTS_STRESS_PHASE_H_
