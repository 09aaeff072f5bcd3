#!/bin/bash
# Our captures in Wireshark, and tcpdump's and Wireshark's in `urxe decode`. Needs root.
source tests/harness/harness.sh
source tests/harness/hosts.sh
source tests/commands/capture/captures.sh

recorded=$stage/emulator/wire/testdata

fields_agree_with_wireshark() {
  mergecap -a -w merged.pcapng "$recorded"/*.pcap
  perl "$stage/tests/commands/capture/compare.pl" "$stage/tests/commands/capture/fields.txt" merged.pcapng
}

# Wireshark's name for each FORMAT.
every_format_gives_the_same() {
  local format
  urxe decode "$recorded/cm_rping.pcap" >expected
  for format in "$@"; do
    editcap -F "$format" "$recorded/cm_rping.pcap" converted
    urxe decode converted | cmp - expected
    head -c -10 converted | urxe decode - 2>errors.log | grep 'CM DREQ'
    expect_one_line errors.log 'is cut off'
  done
}

# Captures on the server's host with `OPTION...`, into FILE.
start_tcpdump() {
  on "$server_host" tcpdump --immediate-mode -U -B 32768 -w - "${@:2}" >"$1" 2>"$1.log" &
  eventually grep -qs listening "$1.log"
}

use_loopback() {
  new_host
  server_host=$host
  server_run=(nsenter --net --target "$host" urxe run --port 23456 --)
  client_run=("${server_run[@]}")
}

use_veth() { provider=urxe use_two_hosts 9000; }

has_sound_packets() { [[ $(count "$1" '[(]right[)]' 2>/dev/null) == "$2" ]]; }

# `SETUP` makes the hosts, and ib_write_bw uses the GID with this INDEX. tcpdump takes `OPTION...`.
tcpdump_is_decoded() {
  "$1"
  start_tcpdump whole "${@:3}"
  start_tcpdump short -s 128 "${@:3}"
  pair 320 ib_write_bw --CPU-freq --size 65536 --iters 20 --gid-index "$2"

  eventually has_sound_packets whole "$(sent_by_both)"
  urxe decode whole >decoded
  # The programs meet over TCP.
  expect_match "$(tail -n 1 decoded)" '^[0-9]+ RoCEv2 packets; [0-9]+ frames of other traffic$'
  grep -m 1 -E '^[0-9]+\.2 .* RC WRITE_MIDDLE .* bytes=4096 ' decoded
  eventually has_packet short 'RC WRITE_FIRST .* length=65536 .* captured='
  expect_equal "$(count short MALFORMED)" 0
}

# An rping to ADDRESS, whose protocol Wireshark calls IP.
wireshark_decodes_an_isolated_fabric() {
  local ip=$1 address=$2 message
  outer_options=(--pcap capture)
  within_one_run rping_pair "$address" "$address"

  expect_sound capture
  tshark -r capture -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE \
    -T fields -e _ws.col.Info \
    -Y "$ip && infiniband && !_ws.malformed && !(_ws.expert.severity >= warning)" >sound
  expect_equal "$(wc -l <sound)" "$(count capture)"
  for message in ConnectRequest ConnectReply ReadyToUse DisconnectRequest 'RDMA Read Request'; do
    grep -m 1 "$message" sound
  done
}

# The disk is a file system of its own that holds 64 KiB.
full_disk_ends_the_capture() {
  mkdir disk
  unshare --mount sh -c 'mount -t tmpfs -o size=64k,mode=777 disk disk && "$@" && cp disk/capture .' - \
    urxe run --isolate --pcap disk/capture -- sh -c 'for i in 1 2 3 4 5 6 7 8 9 10 11 12; do
      self_write & done; wait; self_write' >output.log 2>errors.log
  expect_one_line errors.log 'capture.*No space left on device'
  expect_equal "$(sort output.log | uniq -c | awk '{ print $1 }' | sort -u)" 13
  expect_sound capture
  expect_at_least "$(wc -c <capture)" 60000
}

disk_that_is_already_full_stops_the_run() {
  mkdir disk
  expect_status 125 unshare --mount sh -c \
    'mount -t tmpfs -o size=4k,mode=777 disk disk && echo >disk/filler && exec "$@"' - \
    urxe run --isolate --pcap disk/capture -- touch ran 2>errors.log
  expect_one_line errors.log 'disk/capture.*No space left on device'
  test ! -e ran
}

check fields_agree_with_wireshark
check every_format_gives_the_same pcapng nsecpcap modpcap
check tcpdump_is_decoded use_loopback 0 -i lo
check tcpdump_is_decoded use_loopback 2 -i any -y LINUX_SLL2
check tcpdump_is_decoded use_veth 0 -i any -y LINUX_SLL
check tcpdump_is_decoded use_veth 2 -i veth0
check wireshark_decodes_an_isolated_fabric ip 127.0.0.1
check wireshark_decodes_an_isolated_fabric ipv6 ::1
check full_disk_ends_the_capture
check disk_that_is_already_full_stops_the_run
