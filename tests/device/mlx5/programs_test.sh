#!/bin/bash
# Debian 12's programs, which take their paths for a ConnectX.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh
source tests/device/profiles/cases.sh
source tests/device/mlx5/cases.sh

export UCX_TLS=rc_x,ud_x UCX_UD_LINGER_TIMEOUT=5s UCX_WARN_UNUSED_ENV_VARS=n

io_demo_over() {
  local demo=(io_demo -q -d "$2:$2")
  export UCX_TLS=$1
  "${server_run[@]}" "${demo[@]}" >server.log 2>&1 &
  eventually grep -qs 'started listener' server.log
  "${client_run[@]}" counted.sh "${demo[@]}" -o read,write -i 40 -w 4 -c 1 127.0.0.1 >client.log 2>&1
  grep "Client exit with status 'OK'" client.log
  expect_status 1 grep -E 'ERROR|WARN' server.log client.log
  expect_at_least $(($(counter client sent_pkts) + $(counter client rcvd_pkts))) $((40 * ($2 / 4096 + 1)))
}

ucx_perftest_of() {
  pair 100 ucx_perftest -t "$@" -n 100 -w 1 -f
  grep -E '^ +100 ' client.log
}

all_reduce() {
  "${client_run[@]}" counted.sh mpirun -n 4 --mca pml ucx --mca pml_ucx_devices any --oversubscribe \
    "$stage/tests/ecosystem/middleware/all_reduce" >job.log 2>&1
  expect_equal "$(grep -c '^rank [0-3] of 4: all sums are right$' job.log)" 4
  expect_at_least "$(counter job rcvd_pkts)" $((4 * 512))
}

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
