// tests/support/harness.h, with the connection manager.
#ifndef URXE_TESTS_CM_HARNESS_H_
#define URXE_TESTS_CM_HARNESS_H_

// IWYU pragma: begin_exports
#include "tests/support/harness.h"
#include "tools/conform/harness/cm.h"
// IWYU pragma: end_exports

#endif  // URXE_TESTS_CM_HARNESS_H_
