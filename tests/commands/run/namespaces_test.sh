#!/bin/bash
# Hosts as network namespaces. Needs root.
source tests/harness/harness.sh
source tests/harness/hosts.sh

gids() { "$@" ibv_devinfo -v | awk '/GID\[/ { print $3 }' | xargs; }

each_host_has_its_own_gids() {
  use_two_hosts 9000
  expect_equal "$(gids "${server_run[@]}")" '::ffff:192.0.2.1, ::ffff:192.0.2.1, 2001:db8::1,'
  expect_equal "$(gids "${client_run[@]}")" '::ffff:192.0.2.2, ::ffff:192.0.2.2, 2001:db8::2,'
}

link_mtu_gives_path_mtu() {
  use_two_hosts "$1"
  expect_match "$("${server_run[@]}" ibv_devinfo)" "active_mtu:[[:space:]]+$2 "
}

pingpong_over_ipv4() {
  use_two_hosts 9000
  pingpong -g 0 -c
  expect_at_least "$(kernel_count UdpInDatagrams)" 100
}

pingpong_over_ipv6() {
  use_two_hosts 9000
  pingpong -g 2 -c
  expect_at_least "$(kernel_count Udp6InDatagrams)" 100
}

across_the_veth() {
  use_two_hosts 9000
  pair 200 "$@" --CPU-freq --iters 200
}

# Not ibv_rc_pingpong: its server may exit before a lost last ACK is repaired.
with_loss() {
  use_two_hosts 1500
  lose_packets "$server_host"
  lose_packets "$client_host"
  pair 500 "$@" --CPU-freq --iters 500
  expect_at_least "$(counter client retransmitted_pkts)" 1
}

# Runs `pair` on one new host that has nothing but loopback.
use_one_host() {
  new_host
  server_run=(nsenter --net --target "$host" urxe run --)
  client_run=("${server_run[@]}")
}

default_port_is_that_of_roce() {
  use_one_host
  expect_equal "$("${server_run[@]}" printenv URXE_PORT)" 4791
  pingpong -g 0
}

default_port_gives_way() {
  use_one_host
  occupy_udp_port 4791 nsenter --net --target "$host"
  "${server_run[@]}" printenv URXE_PORT >port
  expect_status 1 grep -x 4791 port
  pingpong -g 0
}

another_user_gets_another_fabric() {
  use_one_host
  on "$host" setpriv --reuid=65533 --regid=65533 --clear-groups "$installation/bin/urxe" run -- \
    sh -c 'printenv URXE_PORT >theirs; exec ibv_rc_pingpong -g 0' &
  await_listener "$host" 18515
  "${server_run[@]}" printenv URXE_PORT >ours
  expect_status 1 cmp theirs ours
  pingpong -g 0
}

# The first process of a container inherits every orphan, and must not wait for urxe's.
as_first_process() {
  local run=(unshare --pid --fork --mount-proc --kill-child urxe run --isolate --)
  expect_equal "$("${run[@]}" perl -e 'alarm 10; print wait')" -1
  expect_status 42 "${run[@]}" sh -c 'exit 42'
}

check as_first_process
check_each_provider each_host_has_its_own_gids
check_each_provider link_mtu_gives_path_mtu 9000 4096
check_each_provider link_mtu_gives_path_mtu 1500 1024
check_each_provider pingpong_over_ipv4
check_each_provider pingpong_over_ipv6
for verb in write read send atomic; do
  check_each_provider across_the_veth ib_${verb}_bw -x 0
  check_each_provider across_the_veth ib_${verb}_lat -x 2 --ipv6
  check_each_provider with_loss ib_${verb}_bw -x 0
done
check default_port_is_that_of_roce
check default_port_gives_way
check another_user_gets_another_fabric
