#!/bin/bash
# NICs, links and hosts of a cluster that fail.
source tests/harness/harness.sh
source tests/commands/cluster/cluster.sh

has_lines() { (($(wc -l <received) >= $1)); }

# Lines flow all the while, and `COMMAND...` breaks the first rail in their midst.
fails_over() {
  local failover=$stage/examples/failover receiver next=0
  urxe on host2 "$failover" receive 10.0.1.2 10.0.2.2 >received 2>receiver.log &
  receiver=$!
  eventually grep listening receiver.log
  until [[ -e enough ]]; do seq $((next + 1)) $((next += 1000)); done |
    tee sent | "$failover" send 10.0.1.2 10.0.2.2 2>sender.log &
  eventually has_lines 5000
  "$@"
  eventually grep 'urxe0 failed at line .*retry counter exceeded' sender.log
  touch enough
  wait $!
  wait $receiver
  cmp sent received
  expect_at_least "$(count_on host2 urxe1 counters/port_rcv_packets)" 32
}

# Whether a message gets from host A to host B, with `OPTION...`.
reaches() {
  local port=$((20000 + RANDOM % 10000)) server status=0
  urxe on "$2" ib_write_bw -p $port -F -n 5 -s 8 -u 10 "${@:3}" >/dev/null 2>&1 &
  server=$!
  eventually urxe on "$2" "ss -ltn | grep -q :$port"
  urxe on "$1" ib_write_bw -p $port -F -n 5 -s 8 -u 10 "${@:3}" "$2" >>reach.log 2>&1 || status=1
  wait $server || :
  return $status
}

a_partition_parts_two_hosts() {
  urxe ctl partition host1 host2
  expect_status 1 reaches host1 host2
  expect_status 1 reaches host2 host1
  reaches host1 host3
  reaches host3 host2
  expect_match "$(urxe ctl)" 'host host1 here parted_from host2'
  urxe ctl heal
  reaches host1 host2
  urxe ctl partition host3
  expect_status 1 reaches host2 host3
  reaches host1 host2
}

a_fault_keeps_to_its_aim() {
  urxe ctl fault drop:host=host2:device=urxe1
  expect_status 1 reaches host1 host2 -d urxe1
  reaches host1 host2 -d urxe0
  reaches host1 host3 -d urxe1
  urxe ctl fault drop:host=host1:peer=host3
  expect_status 1 reaches host3 host1
  reaches host2 host3
  urxe ctl fault ibv_alloc_pd=ENOMEM:host=host3
  expect_status 1 urxe on host3 ibv_rc_pingpong
  reaches host1 host2
}

is_busy() { (($(count_on host1 urxe0 counters/port_xmit_packets) > $1)); }

start_a_stream() {
  local stream=(ib_write_bw -F -u 10 -s 4096 -n 100000000 -N)
  urxe on host2 "${stream[@]}" >server.log 2>&1 &
  server=$!
  eventually urxe on host2 'ss -ltn | grep -q :18515'
  "${stream[@]}" host2 >client.log 2>&1 &
  client=$!
  eventually is_busy 1000
}

a_host_dies_without_a_word() {
  start_a_stream
  urxe ctl kill host2
  expect_status 125 wait $server
  expect_status 1 wait $client
  grep 'Failed status 12' client.log
  expect_status 125 urxe on host2 true 2>errors
  expect_one_line errors 'host2 has died'
  # TCP hears nothing either.
  expect_status 124 timeout 0.3 bash -c ': </dev/tcp/host2/1'
  reaches host1 host3
}

# Its 8 tries of 4 ms would be over many times.
a_stopped_peer_is_waited_for() {
  start_a_stream
  urxe on host2 pkill -STOP ib_write_bw
  sleep 3
  urxe on host2 pkill -CONT ib_write_bw
  eventually is_busy $(($(count_on host1 urxe0 counters/port_xmit_packets) + 1000))
}

the_first_host_takes_the_command_along() {
  expect_status 125 urxe cluster -- sh -c 'urxe ctl kill host1; sleep 100' 2>errors
  expect_one_line errors 'host1 has died'
}

for link in ethernet infiniband; do
  check inside "--nics 2 --set link_layer=$link" fails_over urxe ctl port down urxe0
done
check inside '--nics 2' fails_over urxe on host2 urxe ctl port down urxe0
# Then the messages do arrive, and must not be delivered again.
check inside '--nics 2' fails_over urxe ctl fault drop:opcode=ack:device=urxe0
check inside '--hosts 3' a_partition_parts_two_hosts
check inside '--hosts 3 --nics 2' a_fault_keeps_to_its_aim
check inside '--hosts 3' a_host_dies_without_a_word
check inside '' a_stopped_peer_is_waited_for
check the_first_host_takes_the_command_along
