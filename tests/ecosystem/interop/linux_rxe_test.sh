#!/bin/bash
# urxe against Linux's rxe, each in both roles.
source tests/harness/harness.sh
source tests/ecosystem/interop/sides.sh

# Its tests that match FILTER, of which there must be COUNT.
every_opcode() {
  meet_over_tcp tests/ecosystem/interop/every_opcode "--gtest_filter=$2" -g "$gid"
  expect_equal "$(cat urxe.log linux.log | grep -c "PASSED  ] $1 test")" 2
}

pingpong_with() {
  meet_over_tcp "$1" -s "$2" -g "$gid" -n 30 -c
  grep '30 iters in' "$requester.log"
  # -c reports bad data, yet exits with 0.
  expect_status 1 grep 'invalid data' urxe.log linux.log
}

# It is the server that makes the READs and WRITEs.
rping_works() {
  local port server
  port=$(free_port)
  local options=(-a "$(address_of "$requester" "$ip")" -p "$port" -C 8 -S 5000 -V)
  logged_at "$requester" rping -s "${options[@]}" &
  server=$!
  eventually cm_listens "$requester" "$port"
  logged_at "$responder" rping -c -v "${options[@]}"
  wait $server
  expect_equal "$(grep -o 'ping data: rdma-ping-' "$responder.log" | wc -l)" 8
}

# Runs `PROGRAM SIZE ITERATIONS`.
perftest() {
  local options=(--CPU-freq --gid-index "$gid" --iters "$3")
  [[ $1 == ib_atomic_* ]] || options+=(--size "$2")
  [[ $ip == 4 ]] || options+=(--ipv6)
  meet_over_tcp "$1" "${options[@]}"
  grep -E "^ *$2 +$3 " "$requester.log"
}

# A fault of Linux's, from docs/other-software.md: ShortTest.NAME fails when the first packet with
# OPCODE is lost, and --explain prints a match of REGEX. Once Linux is mended, this case fails.
known_to_fail() {
  urxe_options+=(--fault "drop:opcode=$2:nth=1")
  meet_over_tcp tests/ecosystem/interop/every_opcode "--gtest_filter=ShortTest.$1" -g "$gid" || true
  grep -F "[  FAILED  ] ShortTest.$1" "$requester.log"
  grep -E "^urxe0 .*$3" urxe.log
}

# The commands of docs/other-software.md. Unlike a tap, a veth hands over urxe's batches whole.
urxe_and_rxe_on_one_machine() {
  at linux bash -ec '
    modprobe veth
    ip netns add peer
    ip link add veth0 type veth peer name veth1 netns peer
    ip address add 198.51.100.1/24 dev veth0
    ip link set veth0 up
    rdma link add rxe1 type rxe netdev veth0
    ip -n peer address add 198.51.100.2/24 dev veth1
    ip -n peer link set veth1 up
    rping -s -a 198.51.100.1 -C 5 -S 50000 -V &
    until rdma resource show cm_id | grep LISTEN; do sleep 0.05; done
    ip netns exec peer tools/dist/bin/urxe run --netdev veth1 -- \
      rping -c -a 198.51.100.1 -C 5 -S 50000 -V -v | cut -c -30
    wait $!' >guest.log
  grep 'rdma-ping-4:' guest.log
}

for side in urxe linux; do
  for version in IPv4 IPv6; do
    check from $side $version every_opcode 19 '-*ReadAndEmptyWrite'
    check from $side $version rping_works
    check from $side $version pingpong_with ibv_rc_pingpong 4096
    check from $side $version pingpong_with ibv_ud_pingpong 1024
    check from $side $version perftest ib_write_bw 16384 50
  done
  check from $side IPv4 perftest ib_read_bw 16384 50
  check from $side IPv4 perftest ib_send_bw 16384 50
  check from $side IPv4 perftest ib_atomic_bw 8 200
  check from $side IPv4 perftest ib_write_lat 2 20

  check from $side IPv4 losing drop=0.05 rping_works
  # It would exit before a lost last ACK is repaired.
  check from $side IPv4 losing drop=0.05:opcode=send pingpong_with ibv_rc_pingpong 4096
  check from $side IPv6 losing drop=0.05 perftest ib_read_bw 2048 200
done

# FLUSH and ATOMIC_WRITE, with those losses that Linux survives.
check from urxe IPv4 losing drop=0.05 every_opcode 10 'Opcode*'
check from urxe IPv4 losing drop=0.05:opcode=write,drop=0.2:opcode=flush every_opcode 3 'Flush*'
check from linux IPv4 losing drop=0.05 every_opcode 9 'Opcode*-*AtomicWrite'
for name in Flush AtomicWrite; do
  check from linux IPv4 losing_only_replies drop:opcode=read_response:nth=1 \
    every_opcode 1 "ShortTest.$name"
done

check from urxe IPv4 known_to_fail Flush read_response 'FLUSH failed .RETRY_EXC_ERR'
check from urxe IPv4 known_to_fail EmptyRead read_response 'READ failed .RETRY_EXC_ERR'
check from urxe IPv4 known_to_fail ReadAndEmptyWrite read_response 'READ failed .REM_ACCESS_ERR'
check from linux IPv4 known_to_fail Flush flush 'FLUSH refused .* at 0x0 '
check from linux IPv4 known_to_fail AtomicWrite atomic_write 'ATOMIC_WRITE refused .* at 0x0 '

# Last, because it gives the guest another device.
check urxe_and_rxe_on_one_machine
