// tests/harness/harness.h, with the connection manager.
#ifndef URXE_TESTS_HARNESS_CM_H_
#define URXE_TESTS_HARNESS_CM_H_

// IWYU pragma: begin_exports
#include "tests/harness/harness.h"
#include "tools/conform/harness/cm.h"
// IWYU pragma: end_exports

#endif  // URXE_TESTS_HARNESS_CM_H_
