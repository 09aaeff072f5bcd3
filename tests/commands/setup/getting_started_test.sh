#!/bin/bash
# The commands of docs/getting-started.md.
source tests/harness/harness.sh
source tests/commands/setup/recipes.sh

# Inside a private fabric, which the documented runs then join.
prints() {
  local commands
  commands=$(recipe getting-started "${@:2}")
  user urxe run --isolate -- bash -euc "$commands" >out.log 2>&1
  expect_match "$(<out.log)" "$1"
}

explains() {
  recipe getting-started 'See what happened' 1 >session
  expect_status 1 user bash -c "$(sed -n 's/^\$ //p' session)" 2>errors.log
  grep -xF "$(sed 1d session)" errors.log
}

check prints 'urxe0.*PORT_ACTIVE' 'Run a program' 1
check prints 'rdma-ping-2' 'Run a program' 2
check explains
check prints 'RC READ_REQUEST.*RoCEv2 packets' 'See what happened' 2
