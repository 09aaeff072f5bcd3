# shellcheck shell=bash disable=SC2034,SC2154
# What the tests on Debian 12 and on Debian 13 share. Follows tests/harness/harness.sh.

# Gives the two sides a fabric, and the options SERVER and CLIENT of `urxe run`.
use_devices() {
  local server_options client_options
  read -ra server_options <<<"$1 --set hw_counters=urxe"
  read -ra client_options <<<"${2:-$1} --set hw_counters=urxe"
  use_own_fabric
  server_run=("${server_run[@]::${#server_run[@]}-1}" "${server_options[@]}" --)
  client_run=("${client_run[@]::${#client_run[@]}-1}" "${client_options[@]}" --)
}

# On connectx-3, perftest's `--odp` must end with MESSAGE, and the same test without it must work.
perftest_stops_without_odp() {
  export LD_PRELOAD=$stage/tests/harness/hasty_clock.so
  use_devices '--profile connectx-3'
  start_pair ib_write_bw --CPU-freq --iters 20 --odp
  expect_status 1 wait "$client"
  expect_status 1 wait "$server"
  grep -F "$1" client.log
  pair 20 ib_write_bw --CPU-freq --iters 20
}

perftest_pages_on_connectx_6() {
  export LD_PRELOAD=$stage/tests/harness/hasty_clock.so
  use_devices '--profile connectx-6'
  pair 20 ib_write_bw --CPU-freq --iters 20 --odp "$@"
}

# Both sides succeed on DEVICE, and the client sends so many native FLUSHES and ATOMIC_WRITES.
librpma_on() {
  local program=$stage/tests/ecosystem/rpma/every_operation
  use_devices "$1"
  "${server_run[@]}" "$program" server >server.log 2>&1 &
  server=$!
  eventually listens_or_ended
  "${client_run[@]}" counted.sh "$program" client >client.log 2>&1
  wait "$server"
  expect_equal "$(counter client sent_flushes) $(counter client sent_atomic_writes)" "$2 $3"
}
