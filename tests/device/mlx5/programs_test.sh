#!/bin/bash
# Debian 12's programs, which take their paths for a ConnectX.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh
source tests/device/profiles/cases.sh
source tests/device/mlx5/cases.sh
source tests/ecosystem/middleware/ucx.sh

export UCX_TLS=rc_x,ud_x

writes_quietly() {
  urxe run --isolate --provider mlx5 -- "$@" >out.log 2>errors.log
  expect_match "$(<out.log)" 'provider: .*/libmlx5'
  expect_equal "$(<errors.log)" ''
}

gdb_does_not_stop() {
  pair 10 gdb --batch --return-child-result -ex run --args ibv_rc_pingpong -g 1 -n 10 --events
  expect_status 1 grep SIGBUS server.log client.log
}

faults_and_captures_work() {
  use_devices '--profile connectx-6' '--profile connectx-6 --pcap sent.pcap --fault drop:nth=20'
  pingpong -g 1 -c
  expect_at_least "$(urxe decode sent.pcap | grep -c SEND)" 800
}

other_devices_are_refused() {
  expect_status 125 urxe run --provider mlx5 --profile e810 -- true 2>errors.log
  expect_one_line errors.log 'give it the profile connectx-6'
}

the_matrix_has_the_connectx_profiles() {
  urxe matrix --provider mlx5 --json report.json -- self_write >table.log
  expect_equal "$(jq -r '.runs[] | .name, .provider' report.json | xargs)" \
    'connectx-5 mlx5 connectx-6 mlx5 connectx-6-ib mlx5'
  expect_equal "$(grep -c 'passed .* mlx5 provider' table.log)" 3
}

check_pingpongs
check_perftest
check on_card connectx-6 rping_works
check on_card connectx-6-ib rping_works
for card in connectx-6 connectx-6-ib; do
  for size in 1000 1000000; do
    check on_card $card io_demo_over rc_x,ud_x $size
    check on_card $card io_demo_over ud_x $size
  done
  check on_card $card all_reduce
done
for operation in ucp_put_bw ucp_get ucp_fadd ucp_cswap; do
  check on_card connectx-6 ucx_perftest_of $operation
done
check on_card connectx-6 gdb_does_not_stop
check writes_quietly self_write_asan
check writes_quietly valgrind --quiet --error-exitcode=1 self_write
check faults_and_captures_work
check other_devices_are_refused
check the_matrix_has_the_connectx_profiles
