#!/bin/bash
# rdma_cm between hosts that are network namespaces. Needs root.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh
source tests/harness/hosts.sh

across_the_veth() {
  use_two_hosts 1500
  "$@"
  expect_at_least "$(kernel_count UdpInDatagrams)" 3
}

rping_over_ipv6() {
  use_two_hosts 1500
  on "$server_host" ip address add fe80::1/64 dev veth0 nodad
  on "$client_host" ip address add fe80::2/64 dev veth0 nodad
  rping_pair "$@"
  expect_at_least "$(kernel_count Udp6InDatagrams)" 20
}

datagrams_over_ipv6() {
  use_two_hosts 1500
  server_address=2001:db8::1
  "$@"
  expect_at_least "$(kernel_count Udp6InDatagrams)" 20
}

# In a namespace, because the machine's own loopback may lack IPv6.
rping_over_ipv6_loopback() {
  new_host
  server_run=(nsenter --net --target "$host" urxe run --provider "$provider" --)
  client_run=("${server_run[@]}")
  rping_pair ::1 ::1
}

rping_over_loopback_with_another_interface() {
  use_two_hosts 1500
  client_run=("${server_run[@]}")
  rping_pair 127.0.0.1 127.0.0.1
}

rping_with_loss() {
  use_two_hosts 1500
  lose_packets "$server_host"
  lose_packets "$client_host"
  serve rping -s -p $cm_port -C 200 -V
  carry 800 800 rping -c -v -p $cm_port -C 200 -V -a "$server_address"
  grep 'rdma-ping-199:' client.log
  expect_at_least "$(counter client retransmitted_pkts)" 1
}

# The device is on loopback, and 192.0.2.2 is the client's own address on the veth.
address_of_another_interface() {
  local status=0
  use_two_hosts 1500
  client_run=(nsenter --net --target "$client_host" urxe run --provider "$provider" --)
  explained timeout $patience_seconds rping "$1" -a "$2" 2>errors.log || status=$?
  expect_match $status '^(1|255)$'
  grep "^urxe0.*${2//./\\.} .*--netdev" errors.log
}

silent_host_is_unreachable() {
  use_two_hosts 1500
  expect_status 255 connect rping -c -a "$server_address"
  grep RDMA_CM_EVENT_UNREACHABLE client.log
  grep "^urxe0.*$server_address.*no answer" client.log
  # The request did arrive, and more than once.
  expect_at_least "$(kernel_count UdpNoPorts)" 2
}

# Nobody has ADDRESS, which is on the veth's subnet.
absent_host_is_an_address_error() {
  use_two_hosts 1500
  expect_status 255 connect rping -c -a "$1"
  grep 'RDMA_CM_EVENT_ADDR_ERROR, error -110' client.log
  grep "^urxe0.*no host answers for $1" client.log
}

check_cm_programs across_the_veth
check_each_provider rping_over_ipv6 :: 2001:db8::1
check_each_provider rping_over_ipv6 fe80::1%veth0 fe80::1%veth0
check_each_provider rping_over_ipv6_loopback
check_each_provider datagrams_over_ipv6 udaddy_works -b ::
provider=urxe check datagrams_over_ipv6 mckey_works ff15::4791
provider=urxe check rping_over_loopback_with_another_interface
check_each_provider rping_with_loss
check_each_provider address_of_another_interface -s 192.0.2.2
check_each_provider address_of_another_interface -c 192.0.2.1
provider=urxe check silent_host_is_unreachable
provider=urxe check absent_host_is_an_address_error 192.0.2.3
provider=urxe check absent_host_is_an_address_error 2001:db8::3
