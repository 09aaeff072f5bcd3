#!/bin/bash
# Debian 13's librpma 1.3 and perftest on devices that lack something.
source tests/harness/harness.sh
source tests/ecosystem/rpma/cases.sh
source tests/device/profiles/cases.sh

# The pool is an ordinary file, where a real one would be on DAX.
check_each_provider librpma_on '--profile connectx-5 --set no-writable-file-pins=false' 0 0
check_each_provider librpma_on '--profile rxe-6.1' 0 0
check_each_provider librpma_on '--profile rxe-6.2' 2 1
check_each_provider librpma_on '--without atomic-write' 2 0
check_each_provider librpma_on '--without flush' 0 1
check_each_provider perftest_stops_without_odp 'The device does not support On-Demand Paging.'
# Otherwise this release takes the part number to mean that it can use mlx5dv.
check_each_provider perftest_pages_on_connectx_6 --use_old_post_send
