#!/bin/bash
# Debian's programs that connect through rdma_cm, on one host.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh

on_one_host() {
  use_own_fabric
  "$@"
}

# Without a connection manager, `rping OPTION` must fail with MESSAGE.
rping_finds_no_device() {
  expect_status 255 urxe run --isolate --set no-connection-manager=true --explain -- \
    rping "$1" -a 127.0.0.1 2>errors.log
  grep "$2" errors.log
  grep 'has no connection manager' errors.log
}

has_a_listener() { [[ $("${server_run[@]}" rdma resource show cm_id) == *LISTEN* ]]; }

wildcard_without_a_device_takes_no_request() {
  use_own_fabric
  "${server_run[@]::${#server_run[@]}-1}" --set no-connection-manager=true -- rping -s -p $cm_port &
  eventually has_a_listener
  expect_status 255 explained rping -c -p $cm_port -a "$server_address" 2>client.log
  grep 'REJECTED, status 8' client.log
}

check_cm_programs on_one_host
check_each_provider on_one_host rping_pair localhost localhost
check rping_finds_no_device -s 'rdma_bind_addr: No such device'
check rping_finds_no_device -c 'ADDR_ERROR, error -19'
provider=urxe check wildcard_without_a_device_takes_no_request
