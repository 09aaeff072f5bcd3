#!/bin/bash
# Stock programs between the hosts of a cluster.
source tests/harness/harness.sh
source tests/commands/cluster/cluster.sh

# With MPIRUN and PROGRAM. Each host gets at least the largest vector's 2 MiB through its NICs.
all_reduce() {
  local host
  "$1" -n 3 --host host1,host2,host3 "$stage/tests/ecosystem/middleware/$2" >job.log 2>&1
  expect_equal "$(grep -c '^rank [0-2] of 3: all sums are right$' job.log)" 3
  for host in host1 host2 host3; do
    expect_at_least $(($(count_on $host urxe0 counters/port_rcv_data) +
      $(count_on $host urxe1 counters/port_rcv_data))) $((2 ** 21 / 4))
  done
}

under_the_checker() { checked=yes "$@"; }

ucx_uses_both_rails() {
  local device
  across ucx_perftest -p 18515 -t tag_bw -s 1048576 -n 40 -w 1
  for device in urxe0 urxe1; do
    expect_at_least $(($(count_on host2 $device counters/port_rcv_data) * 4)) $((10 * 2 ** 20))
  done
}

# The client's ADDRESS for host2 decides the DEVICE at both ends.
rping_takes() {
  urxe on host2 rping -s -C 5 &
  eventually rping -c -a "$1" -C 5 -V
  wait $!
  expect_equal "$(count_on host1 "$2" cm_tx_msgs/rtu) $(count_on host2 "$2" cm_rx_msgs/rtu)" '1 1'
  expect_at_least "$(count_on host2 "$2" counters/port_xmit_packets)" 20
}

udaddy_across() {
  urxe on host2 udaddy -C 5 &
  eventually udaddy -s host2 -C 5
  wait $!
}

mckey_across() {
  urxe on host2 stdbuf -oL mckey -m 239.1.2.3 -b 10.0.2.2 -C 5 >server.log &
  eventually grep joined server.log
  mckey -m 239.1.2.3 -b 10.0.2.1 -C 5 -s
  wait $!
  expect_equal "$(count_on host2 urxe1 counters/port_rcv_packets)" 5
  expect_equal "$(count_on host2 urxe0 counters/port_rcv_packets)" 0
}

ibstat_shows_the_port() {
  expect_match "$(urxe on host2 ibstat urxe1)" \
    'MT4123.*State: Active.*Rate: 200.*Base lid: 514.*Link layer: InfiniBand'
  expect_match "$(rdma link show urxe1/1)" 'subnet_prefix fe80:0000:0000:0000 lid 513 .*ACTIVE'
}

lids_fail_on_roce() {
  expect_status 1 across ibv_rc_pingpong -n 1
  grep 'Failed to modify QP to RTR' server.log
}

roce='--hosts 3 --nics 2'
infiniband="$roce --profile connectx-6-ib"
for cluster in "$roce" "$infiniband"; do
  check inside "$cluster" all_reduce mpirun.openmpi all_reduce
  check inside "$cluster" all_reduce mpirun.mpich all_reduce_mpich
  check inside "$cluster" ucx_uses_both_rails
  check inside "$cluster" rping_takes host2 urxe0
  check inside "$cluster" rping_takes 10.0.2.2 urxe1
  check inside "$cluster" udaddy_across
  check inside "$cluster" mckey_across
done
check under_the_checker inside "$roce" all_reduce mpirun.openmpi all_reduce
check inside "$roce --fault drop=1% --link shm" across ib_write_bw -F -n 200 -d urxe1
for provider in urxe rxe; do
  for program in ibv_rc_pingpong ibv_uc_pingpong ibv_ud_pingpong; do
    check inside "--set link_layer=infiniband --provider $provider" across $program -n 100 -c
  done
  check inside "--set link_layer=infiniband --provider $provider" across ib_read_bw -F -n 100
done
provider=
check inside "$infiniband" across ibv_ud_pingpong -g 0 -n 100
check inside "$infiniband" ibstat_shows_the_port
check inside '--profile connectx-6' lids_fail_on_roce
