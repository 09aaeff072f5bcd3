#!/bin/bash
# Debian's programs that connect through rdma_cm, on one host.
source tests/programs/harness.sh
source tests/programs/cm_pair.sh

on_one_host() {
  use_own_fabric
  "$@"
}

check_cm_programs on_one_host
check_each_provider on_one_host rping_pair localhost localhost
