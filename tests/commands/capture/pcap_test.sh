#!/bin/bash
# `urxe run --pcap`.
source tests/harness/harness.sh
source tests/commands/capture/captures.sh

pingpong_packets() { pair 400 ibv_rc_pingpong -s 4096 -m 1024 -n 100 "$@"; }

# Several processes, each in a nested run, use the GID with this INDEX and ADDRESS.
each_packet_is_there_once() {
  outer_options=(--pcap capture)
  within_one_run pingpong_packets -g "$1"

  expect_sound capture
  expect_equal "$(count capture)" "$(sent_by_both)"
  expect_equal "$(grep -cF " $2:4791 > $2:4791 RC " decoded)" "$(sent_by_both)"
  # 100 messages of four packets each way, whatever was repeated.
  expect_equal "$(grep -oP 'SEND_\w+ qp=\S+ psn=\d+' decoded | sort -u | wc -l)" 800
}

# Gives each side a capture of its own.
capture_both_sides() {
  use_own_fabric
  server_run=(urxe run --provider "${provider:-urxe}" --port "$fabric" --pcap server.pcap --)
  client_run=(urxe run --provider "${provider:-urxe}" --port "$fabric" --pcap client.pcap "$@" --)
}

separate_runs_each_have_both_directions() {
  local side
  capture_both_sides
  pingpong_packets -g 0

  for side in server client; do
    expect_sound $side.pcap
    expect_equal "$(grep -oP 'SEND_\w+ qp=\S+ psn=\d+' decoded | sort -u | wc -l)" 800
    expect_equal "$(count $side.pcap)" $(($(counter $side sent_pkts) + $(counter $side rcvd_pkts)))
  done
}

separate_runs_each_have_the_whole_connection() {
  local side message
  capture_both_sides
  rping_pair 127.0.0.1 127.0.0.1

  for side in server client; do
    expect_sound $side.pcap
    for message in REQ REP RTU DREQ; do has_packet $side.pcap "CM $message "; done
  done
}

flush_and_atomic_write_are_captured() {
  urxe run --isolate --pcap capture -- "$installation/lib/urxe/urxe-demo" >demo.log
  expect_sound capture
  has_packet capture 'RC FLUSH .* placement=2'
  has_packet capture 'RC ATOMIC_WRITE .* length=8 bytes=8'
  has_packet capture 'nak=2'
}

damaged_packets_stay_damaged() {
  capture_both_sides --fault corrupt=0.05 --seed 1
  pair 200 ib_write_bw --CPU-freq --size 4096 --iters 200

  expect_at_least "$(counter server icrc_err)" 1
  expect_equal "$(count server.pcap WRONG)" "$(counter server icrc_err)"
}

has_grown_to() { [[ -e $1 ]] && (($(wc -c <"$1") >= $2)); }

capture_is_readable_after_sigkill() {
  local side
  capture_both_sides
  start_pair ibv_rc_pingpong -g 0 -e -n 2000000000
  eventually has_grown_to server.pcap 1000000
  kill -KILL "$server" "$client"
  wait "$server" "$client" || true

  for side in server client; do
    expect_match "$(urxe decode $side.pcap | tail -n 1)" '^[0-9]{3,} RoCEv2 packets$'
  done
}

# Most rounds catch a process in the middle of a record.
stop_and_kill_writers() {
  for _ in {1..10}; do
    start_pair ibv_rc_pingpong -g 0 -e -s 65536 -m 4096 -n 2000000000
    eventually has_grown_to capture $(($(wc -c <capture) + 300000))
    kill -STOP "$server" "$client"
    timeout "$patience_seconds" "${client_run[@]}" self_write
    kill -KILL "$server" "$client"
    wait "$server" "$client" || true
  done
}

stopped_or_killed_process_does_not_harm_the_others() {
  outer_options=(--pcap capture)
  within_one_run stop_and_kill_writers

  urxe decode capture >decoded 2>errors.log
  test ! -s errors.log
  # One for each self_write, whatever was repeated.
  expect_equal "$(grep -oP 'WRITE_FIRST .*\Krkey=\S+' decoded | sort -u | wc -l)" 10
}

# `COMMAND...` prepares it, and the cause matches REGEX.
unwritable_file_stops_the_run() {
  "${@:2}"
  expect_status 125 urxe run --isolate --pcap place/file -- touch ran 2>errors.log
  expect_one_line errors.log "place/file.*$1"
  test ! -e ran
}

read_only_file() { mkdir -m 777 place && install -m 444 /dev/null place/file; }

packets_through_rings_are_captured() {
  capture_both_sides --link shm
  server_run=("${client_run[@]/client.pcap/server.pcap}")
  pingpong_packets -g 0

  expect_at_least "$(counter client sent_shm_pkts)" 100
  expect_sound client.pcap
  expect_equal "$(count client.pcap)" $(($(counter client sent_pkts) + $(counter client rcvd_pkts)))
}

standard_output_is_refused() {
  expect_status 125 urxe run --isolate --pcap - -- true 2>errors.log
  expect_one_line errors.log 'standard output'
  test ! -e ./-
  expect_status 125 urxe run --isolate --pcap /dev/stdout -- true >out 2>errors.log
  expect_one_line errors.log 'standard output'
}

file_of_a_running_capture_is_refused() {
  urxe run --isolate --pcap capture -- sh -c 'self_write && touch ready && exec sleep 100' &
  eventually test -e ready
  expect_status 125 urxe run --isolate --pcap capture -- true 2>errors.log
  expect_one_line errors.log 'another run'
  expect_sound capture
}

# Both processes reach the limit, which leaves room for the device's own memory files.
size_limit_ends_the_capture() {
  local kib=8192
  outer_options=(--pcap capture)
  ulimit -f $kib
  within_one_run pair 6400 ibv_rc_pingpong -g 0 -s 65536 -m 1024 -n 100

  grep -h '^urxe' server.log client.log >errors.log
  expect_one_line errors.log 'capture.*ulimit -f'
  expect_sound capture
  has_grown_to capture $((kib * 1024 - 2000))
}

check_each_provider each_packet_is_there_once 0 127.0.0.1
check each_packet_is_there_once 2 '[::1]'
check_each_provider separate_runs_each_have_both_directions
check separate_runs_each_have_the_whole_connection
check flush_and_atomic_write_are_captured
check damaged_packets_stay_damaged
check packets_through_rings_are_captured
check capture_is_readable_after_sigkill
check stopped_or_killed_process_does_not_harm_the_others
check unwritable_file_stops_the_run 'No such file or directory' true
check unwritable_file_stops_the_run 'Permission denied' mkdir -m 555 place
check unwritable_file_stops_the_run 'Permission denied' read_only_file
check unwritable_file_stops_the_run 'no regular file' mkdir -p place/file
check standard_output_is_refused
check file_of_a_running_capture_is_refused
check size_limit_ends_the_capture
