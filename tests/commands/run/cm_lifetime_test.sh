#!/bin/bash
# What becomes of connections when a process or the broker is killed.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh

# Starts 500 pings on PORT and returns once they are under way. They cannot end before
# `finish_held_pings`, because their output does not fit the pipe.
start_held_pings() {
  local options=(-p "$1" -a 127.0.0.1 -C 500 -S 4000 -V)
  mkfifo -m 666 pings
  exec {pings}<>pings
  "${server_run[@]}" rping -s "${options[@]}" >held_server.log 2>&1 &
  held_server=$!
  log=held_client.log connect sh -c 'exec "$@" >pings' - rping -c -v "${options[@]}" &
  held_client=$!
  read -r -t $patience_seconds -u "$pings"
}

finish_held_pings() {
  expect_match "$(timeout $patience_seconds head -n 499 <&"$pings" | tail -n 1)" 'rdma-ping-499:'
  wait "$held_client"
  wait "$held_server"
  grep 'DISCONNECT EVENT' held_server.log
}

# Kills SIDE of one pair, whose PEER must hear of it.
killing_one_rping_spares_the_other() {
  local side=$1 peer=$2 client
  use_own_fabric
  start_held_pings $((cm_port + 1))
  serve rping -s -p $cm_port
  # shellcheck disable=SC2016 # The process of the inner shell.
  connect sh -c 'echo $$ >pid; exec "$@"' - rping -c -v -p $cm_port -a 127.0.0.1 &
  eventually grep -qs 'ping data' client.log
  client=$(<pid)

  kill -KILL "${!side}"
  eventually grep 'DISCONNECT EVENT' "$peer.log"
  # After a flushed request rping may wait for ever.
  kill -KILL "${!peer}" || true
  eventually has_ended "$server"
  eventually has_ended "$client"
  wait $! || true
  # This server tries the same port, and only once.
  rping_pair 0.0.0.0 127.0.0.1
  finish_held_pings
}

connection_outlives_the_broker() {
  local broker status=0
  use_own_fabric
  start_held_pings $cm_port
  broker=$(broker_of "$fabric")
  kill -KILL "$broker"
  eventually has_ended "$broker"

  # The next run may start, or say what is in its way.
  "${client_run[@]}" rping -c -p $((cm_port + 1)) -a 127.0.0.1 2>errors.log || status=$?
  if ((status == 125)); then
    expect_one_line errors.log "$fabric.*; [^ ]"
  else
    grep 'REJECTED, error 8' errors.log
  fi
  finish_held_pings
  eventually port_is_free "$fabric"
  rping_pair 0.0.0.0 127.0.0.1
}

check_each_provider killing_one_rping_spares_the_other server client
check_each_provider killing_one_rping_spares_the_other client server
check_each_provider connection_outlives_the_broker
