#!/bin/bash
# UCX, alone and beneath Open MPI. It may use no transport but the device's.
source tests/harness/harness.sh
source tests/ecosystem/middleware/ucx.sh

export UCX_TLS=rc_v,ud_v

for size in 1000 1000000; do
  check_each_provider io_demo_over rc_v,ud_v $size
  check_each_provider io_demo_over ud_v $size
done
for operation in ucp_put_bw ucp_get ucp_fadd ucp_cswap; do
  check_each_provider ucx_perftest_of $operation
done
check_each_provider all_reduce
