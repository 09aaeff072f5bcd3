#!/bin/bash
# The suite finds on Linux's rxe what the installed file lists, and nothing else.
URXE_TEST_CASE_SECONDS=800
source tests/harness/harness.sh

conforms() {
  "$installation/bin/urxe" conform \
    --deviations "$installation/share/urxe/deviations/linux-6.12-rxe.toml" >&$progress
}

check conforms
