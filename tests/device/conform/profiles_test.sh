#!/bin/bash
# The suite finds on each built-in profile what its file in deviations/ lists, and nothing else.
source tests/harness/harness.sh

conforms() {
  local file=$stage/tests/device/conform/deviations/$1.toml known=()
  [[ ! -f $file ]] || known=(--deviations "$file")
  urxe run --isolate --profile "$1" -- "$installation/bin/urxe" conform "${known[@]}" >out.log
}

# `OPTION...` makes a device that CASE must object to with a match of REGEX.
objects_to() {
  expect_status 1 urxe run --isolate "${@:3}" -- \
    "$installation/bin/urxe" conform --filter "$1" >out.log
  expect_match "$(<out.log)" "FAILED $1.*$2"
}

# providers_test has `full`, and the suite is for RoCE.
for profile in $(urxe profile list | awk '$1 != "full" && $1 !~ /-ib$/ { print $1 }'); do
  check conforms "$profile"
done
check objects_to capabilities.WorksOrIsRefused.Atomics 'does less than it claims' \
  --without atomics --set claimed=atomics
check objects_to capabilities.WorksOrIsRefused.Xrc 'does more than it claims' --set hidden=xrc
check objects_to capabilities.OnDemand.RcRead 'does less than it claims' \
  --set odp_rc=send --set advertised_odp_rc=send,read
