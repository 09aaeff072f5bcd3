#!/bin/bash
# Debian's perftest, with few iterations.
source tests/harness/harness.sh
source tests/ecosystem/programs/perftest.sh

for verb in write read send; do
  check_each_provider perftest ib_${verb}_bw 65536 200
  check_each_provider perftest ib_${verb}_bw 65536 50 -q 16
  check_each_provider perftest ib_${verb}_bw 8388608 5 -a
  check_each_provider perftest ib_${verb}_lat 2 100
  check_each_provider perftest ib_${verb}_lat 8388608 5 -a
done
for operation in FETCH_AND_ADD CMP_AND_SWAP; do
  check_each_provider perftest ib_atomic_bw 8 200 -A $operation
  check_each_provider perftest ib_atomic_bw 8 50 -A $operation -q 16
  check_each_provider perftest ib_atomic_lat 8 100 -A $operation
done
check_perftest_beyond_plain_rc
