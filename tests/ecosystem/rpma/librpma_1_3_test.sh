#!/bin/bash
# Debian 13's librpma, which sends FLUSH and ATOMIC_WRITE, with that release's valgrind and
# sanitizer libraries.
source tests/harness/harness.sh
source tests/ecosystem/rpma/cases.sh

# At least: a request to a slow peer may be sent again.
is_native() {
  every_operation "$1"
  expect_at_least "$(counter client sent_flushes)" 2
  expect_at_least "$(counter client sent_atomic_writes)" 1
}

for tool in plain "${tools[@]}"; do check_each_provider is_native "$tool"; done
