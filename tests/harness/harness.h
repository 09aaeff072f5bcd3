// The harness of the conformance suite, for tests that may also ask which provider they have.
#ifndef URXE_TESTS_HARNESS_HARNESS_H_
#define URXE_TESTS_HARNESS_HARNESS_H_

// IWYU pragma: begin_exports
#include "tests/harness/provider.h"
#include "tools/conform/harness/verbs.h"
// IWYU pragma: end_exports

#endif  // URXE_TESTS_HARNESS_HARNESS_H_
