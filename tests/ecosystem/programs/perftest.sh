# shellcheck shell=bash disable=SC2154
# Debian's perftest, with few iterations. Follows harness.sh.

# Without answers, for UD and UC. Nothing says that the last WRITE arrives before the server ends.
one_way() {
  start_pair counted.sh "${@:2}"
  end_pair "$1"
  [[ $2 == ib_write_* ]] || expect_at_least "$(counter server rcvd_pkts)" "$1"
}

# The last line of the client's results must be for messages of SIZE bytes.
perftest() {
  local program=$1 size=$2 iterations=$3 run=pair
  export LD_PRELOAD=$stage/tests/harness/hasty_clock.so
  [[ $* != *_bw*'-c U'[CD]* ]] || run=one_way
  $run "$iterations" "$program" --CPU-freq --iters "$iterations" "${@:4}"
  expect_equal "$(awk '$1 ~ /^[0-9]+$/ { size = $1 } END { print size }' client.log)" "$size"
}

check_perftest_beyond_plain_rc() {
  local verb
  check_each_provider perftest ib_send_bw 4096 400 -c UD
  check_each_provider perftest ib_send_lat 2 100 -c UD
  for verb in write send; do
    check_each_provider perftest ib_${verb}_bw 65536 400 -c UC
    check_each_provider perftest ib_${verb}_lat 2 100 -c UC
  done
  check_each_provider perftest ib_send_bw 65536 100 --use-srq -q 4
  check_each_provider perftest ib_send_bw 4096 400 --use-srq -c UD
  check_each_provider perftest ib_send_lat 2 100 --use-srq
  for verb in write read send; do
    check_each_provider perftest ib_${verb}_bw 65536 200 --odp
    check_each_provider perftest ib_${verb}_lat 2 100 --odp
  done
}
