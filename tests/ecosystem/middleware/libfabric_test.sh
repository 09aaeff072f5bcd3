#!/bin/bash
# libfabric's verbs provider, between two hosts because it ignores loopback. Needs root.
source tests/harness/harness.sh
source tests/harness/hosts.sh

# Exchanges messages of SIZE bytes, which both sides check, through `OPTION...`.
fabric_pingpong() {
  local size=$1 iterations=50 mtu=4096 packets side
  local program=(counted.sh fi_pingpong -c -I "$iterations" -S "$size" "${@:2}")
  packets=$((iterations * ((size + mtu - 1) / mtu)))
  use_two_hosts 9000
  "${server_run[@]}" "${program[@]}" -B 7471 >server.log 2>&1 &
  server=$!
  await_listener "$server" 7471
  "${client_run[@]}" "${program[@]}" -P 7471 "$server_address" >client.log 2>&1
  wait "$server"
  for side in server client; do
    grep -E " $iterations +=$iterations " $side.log # All that were sent were answered.
    expect_at_least "$(counter $side sent_pkts)" $packets
    expect_at_least "$(counter $side rcvd_pkts)" $packets
  done
}

for size in 64 1048576; do
  check_each_provider fabric_pingpong $size -p verbs -e msg
  # ofi_rxm uses a freed endpoint if a receive's completion outlives its QP, as the stock provider's
  # do. That happens when the hang-up comes right behind the last message.
  provider=urxe check fabric_pingpong $size -p 'verbs;ofi_rxm' -e rdm -m tagged
done
check_each_provider fabric_pingpong 1024 -p verbs -e dgram
