#!/bin/bash
# In the guest, whose kernel answers RDMA netlink and has a device and port 4791 of its own.
source tests/harness/harness.sh

devices() { "$@" ibv_devices | awk 'NR > 2 { print $1 }'; }

only_ours_is_seen() {
  local run=(urxe run --provider "$provider" --)
  expect_equal "$(devices env)" rxe0
  expect_equal "$(devices "${run[@]}")" urxe0
  expect_equal "$("${run[@]}" ls /sys/class/infiniband)" urxe0
  expect_match "$("${run[@]}" ibv_devinfo -v)" 'GID\[ +0\]:[[:space:]]+::ffff:127.0.0.1'
  expect_match "$("${run[@]}" self_write)" "provider: .*/lib${provider}[^/]*$"
}

check_each_provider only_ours_is_seen
check_each_provider on_the_default_fabric pingpong -g 0 -c
check_each_provider on_the_default_fabric pair 50 ib_write_bw --CPU-freq --iters 50
