// tests/harness/harness.h, with the connection manager.
#pragma once

// IWYU pragma: begin_exports
#include "tests/harness/harness.h"
#include "tools/conform/harness/cm.h"
// IWYU pragma: end_exports
