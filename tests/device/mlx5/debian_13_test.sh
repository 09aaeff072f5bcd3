#!/bin/bash
# Debian 13's programs, with the provider of rdma-core 56.
source tests/harness/harness.sh
source tests/device/profiles/cases.sh
source tests/ecosystem/rpma/cases.sh
source tests/device/mlx5/cases.sh

# The pool is an ordinary file, where a real one would be on DAX.
librpma_falls_back() {
  librpma_on '--profile connectx-5 --set no-writable-file-pins=false' 0 0
}

check_pingpongs
check_perftest
check librpma_falls_back
