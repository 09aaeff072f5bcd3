#!/bin/bash
# Debian 13's perftest. Debian 12's cannot use atomics on demand-paged memory.
source tests/harness/harness.sh
source tests/ecosystem/programs/perftest.sh

check_perftest_beyond_plain_rc
for operation in FETCH_AND_ADD CMP_AND_SWAP; do
  check_each_provider perftest ib_atomic_bw 8 200 -A $operation --odp
  check_each_provider perftest ib_atomic_lat 8 100 -A $operation --odp
done
