// The harness of the conformance suite, for tests that may also ask which provider they have.
#pragma once

// IWYU pragma: begin_exports
#include "tests/harness/provider.h"
#include "tools/conform/harness/verbs.h"
// IWYU pragma: end_exports
