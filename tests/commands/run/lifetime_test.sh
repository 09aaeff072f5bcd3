#!/bin/bash
# How runs and their broker come, go and outlive each other.
source tests/harness/harness.sh

# Runs `COMMAND...` as a part of the run that process PID belongs to.
beside() {
  local environment
  mapfile -d '' environment <"/proc/$1/environ"
  "${as_user[@]}" env -i "${environment[@]}" "${@:2}"
}

packets_received() { beside "$1" cat /sys/class/infiniband/urxe0/ports/1/hw_counters/rcvd_pkts; }

has_received() { [[ $(packets_received "$1") -ge $2 ]]; }

expect_traffic_to() { eventually has_received "$1" $(($(packets_received "$1") + 1000)); }

start_endless_pair() {
  start_pair ibv_rc_pingpong -g 0 -e -n 2000000000
  expect_traffic_to "$server"
}

# Every process is gone: so must be the broker PID, its port, and the run's DIRECTORY.
expect_nothing_left() {
  eventually has_ended "$1"
  eventually port_is_free "$fabric"
  eventually test ! -e "$2"
}

nested_runs_share_the_fabric() {
  urxe run --isolate -- sh -c 'touch ready; sleep 100; exit' &
  local outer=$!
  eventually test -e ready
  server_run=(beside "$outer" "$installation/bin/urxe" run --provider "$provider" --)
  client_run=("${server_run[@]}")
  expect_equal "$("${server_run[@]}" printenv URXE_PORT)" "$(beside "$outer" printenv URXE_PORT)"
  pingpong -g 0
}

nested_run_has_its_own_devices() {
  local devices
  devices=$(urxe run --isolate --name outer -- \
    "$installation/bin/urxe" run --name inner -- ls /sys/class/infiniband)
  expect_equal "$devices" inner
}

isolated_runs_have_fabrics_of_their_own() {
  # shellcheck disable=SC2016 # The run sets it.
  urxe run --isolate -- sh -c 'echo "$URXE_PORT" >first; exec sleep 100' &
  eventually test -s first
  urxe run --isolate -- printenv URXE_PORT >second
  expect_status 1 cmp first second
}

killing_one_pair_spares_the_other() {
  start_endless_pair
  local spared=$server
  start_endless_pair
  kill -KILL "$server" "$client"
  expect_status 137 wait "$server"
  expect_traffic_to "$spared"
  pingpong -g 0
  expect_traffic_to "$spared"
}

nothing_is_left_after() {
  local signal=$1 broker directory
  start_endless_pair
  broker=$(broker_of "$fabric")
  directory=$(beside "$server" printenv URXE_RUN)
  test -d "$directory"
  kill "-$signal" "$server" "$client"
  expect_nothing_left "$broker" "$directory"
  pingpong -g 0
}

run_lasts_until_its_last_process_ends() {
  local broker directory
  use_own_fabric
  mkfifo -m 666 go
  # shellcheck disable=SC2016 # The run sets it.
  "${server_run[@]}" sh -c 'echo "$URXE_RUN"; (cat go && self_write && touch wrote) >&2 &' >run
  directory=$(<run)
  start_endless_pair
  broker=$(broker_of "$fabric")
  kill "$server" "$client"
  echo >go
  eventually test -e wrote
  expect_nothing_left "$broker" "$directory"
}

traffic_outlives_the_broker() {
  local broker status=0
  start_endless_pair
  broker=$(broker_of "$fabric")
  kill -KILL "$broker"
  eventually has_ended "$broker"
  expect_traffic_to "$server"

  # The next run may start, or say what is in its way. It must not disturb the pair.
  "${client_run[@]}" self_write 2>errors.log || status=$?
  if ((status != 0)); then
    expect_equal $status 125
    expect_one_line errors.log "$fabric.*; [^ ]"
  fi
  expect_traffic_to "$server"

  kill "$server" "$client"
  eventually port_is_free "$fabric"
  pingpong -g 0
}

runs_that_start_together() {
  local runs=() run
  use_own_fabric
  for _ in {1..16}; do
    "${server_run[@]}" self_write &
    runs+=($!)
  done
  for run in "${runs[@]}"; do wait "$run"; done
}

# Each of these meets a broker that is just leaving.
runs_in_quick_succession() {
  use_own_fabric
  for _ in {1..50}; do "${server_run[@]}" self_write; done
}

check_each_provider nested_runs_share_the_fabric
check nested_run_has_its_own_devices
check isolated_runs_have_fabrics_of_their_own
check_each_provider killing_one_pair_spares_the_other
check nothing_is_left_after TERM
check nothing_is_left_after KILL
check run_lasts_until_its_last_process_ends
check_each_provider traffic_outlives_the_broker
check runs_that_start_together
check runs_in_quick_succession
