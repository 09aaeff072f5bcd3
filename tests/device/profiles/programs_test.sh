#!/bin/bash
# Debian 12's programs on the built-in profiles.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh
source tests/device/profiles/cases.sh

rping_on() {
  use_devices "--profile $1" "--profile ${2:-$1}"
  rping_pair 0.0.0.0 "$server_address"
}

rping_fails_on() {
  expect_status "$2" urxe run --isolate --profile "$1" --explain -- rping -c -a 127.0.0.1 2>client.log
  grep "$3" client.log
}

# FLAG is among those of `rdma dev` unless CAPABILITY is missing.
rdma_tells() {
  urxe run --isolate -- rdma -d dev >with.log
  urxe run --isolate --without "$1" -- rdma -d dev >without.log
  grep -w "$2" with.log
  expect_status 1 grep -w "$2" without.log
}

for profile in full minimal connectx-{3,5,6,6-ib} e810 mana hns hns-6.1 siw rxe-{5.15,6.1,6.2,odp}; do
  check_each_provider rping_on "$profile"
done
check rping_on connectx-3 siw
check rping_on e810 connectx-3
check rping_fails_on efa 255 'has no connection manager'
check rping_fails_on unordered-only 95 'lacks ordered MRs'
check rdma_tells srq-resize SRQ_RESIZE
check rdma_tells windows MEM_WINDOW
check rdma_tells xrc XRC
check rdma_tells invalidate MEM_MGT_EXTENSIONS
check rdma_tells odp ON_DEMAND_PAGING
check_each_provider perftest_stops_without_odp 'Send is not supported for RC transport.'
check_each_provider perftest_pages_on_connectx_6
