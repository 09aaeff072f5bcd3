# shellcheck shell=bash
# A server and a client, each under its own `urxe run`, as from two terminals.

# How `pair` starts each side, and where the client finds the server.
server_run=()
client_run=()
server_address=127.0.0.1

# Puts both sides on a fabric that no other case uses, and sets `fabric` to its port.
use_own_fabric() {
  fabric=$(free_port)
  server_run=(urxe "$subcommand" --provider "${provider:-urxe}" --port "$fabric" --)
  client_run=("${server_run[@]}")
}

# Runs `COMMAND...` with no fabric named: the two sides must find each other by themselves.
on_the_default_fabric() {
  server_run=(urxe run --provider "$provider" --)
  client_run=("${server_run[@]}")
  "$@"
}

# Starts `COMMAND... -p PORT` and then `COMMAND... -p PORT ADDRESS`, and sets `server` and `client`
# to their processes.
start_pair() {
  local port
  ((${#server_run[@]})) || use_own_fabric
  port=$(free_port)
  "${server_run[@]}" "$@" -p "$port" >>server.log 2>&1 &
  server=$!
  await_listener "$server" "$port"
  "${client_run[@]}" "$@" -p "$port" "$server_address" >>client.log 2>&1 &
  client=$!
}

# Prints the counter NAME as the last `pair` left it on SIDE: server or client.
counter() { sed -n "s/^counter $2 //p" "$1.log" | tail -n 1; }

# Waits for both sides to succeed. The client must have sent PACKETS packets or more on the device.
end_pair() {
  wait "$client"
  wait "$server"
  expect_at_least "$(counter client sent_pkts)" "$1"
}

# Runs both sides to success. The client's requests must be PACKETS packets or more on the device.
pair() {
  start_pair counted.sh "${@:2}"
  end_pair "$1"
  expect_at_least "$(counter server rcvd_pkts)" "$1"
  expect_at_least "$(counter server sent_pkts)" 1
  expect_at_least "$(counter client rcvd_pkts)" 1
}

# Runs `PROGRAM OPTION...`, one of libibverbs' pingpongs. A message must be PACKETS packets.
pingpong_of() {
  pair $((100 * $1)) "${@:2}" -n 100
  expect_match "$(<client.log)" '100 iters in'
  # -c reports bad data, yet exits with 0.
  expect_status 1 grep 'invalid data' server.log
}

# Runs ibv_rc_pingpong, or the build of it that `rc_pingpong` names.
pingpong() { pingpong_of 4 "${rc_pingpong:-ibv_rc_pingpong}" -s 4096 -m 1024 "$@"; }
