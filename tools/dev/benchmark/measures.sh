# shellcheck shell=bash disable=SC2154
# Commands that print one figure. They follow ports.sh, and need `installation`, `programs` and `link`.

# The ACTION that adds a row's figures to the files NAME.LINK in `samples`.
measure() {
  local link figure
  for link in $1; do
    if ! figure=$("${@:5}") || [[ -z $figure ]]; then
      echo "could not measure '$2' over $link" >&2
      return 1
    fi
    echo "$figure" >>"$samples/$2.$link"
  done
}

# Runs `server` and then `client`, which meet at `port`, and prints the client's line of results.
meet() {
  local server_id
  timeout 120 "${pinned[@]}" "${server[@]}" >/dev/null 2>&1 &
  server_id=$!
  if ! { await_listener $server_id "$port" &&
    timeout 120 "${pinned[@]}" "${client[@]}" 127.0.0.1 | grep -E '^ *[0-9]+ '; }; then
    kill $server_id
    return 1
  fi
  wait $server_id
}

# PROGRAM SIZE ITERATIONS OPTION...
perftest() {
  local port client server
  port=$(free_port)
  local run=("$installation/bin/urxe" "$subcommand" --port "$port" --link "$link" --provider "$provider")
  local command=("$1" --size "$2" --iters "$3" --port "$port" --mtu 4096 --CPU-freq "${@:4}")
  client=("${run[@]}" -- "${command[@]}")
  server=("${run[@]}" "${faults[@]}" -- "${command[@]}")
  if [[ $provider == linux ]]; then
    client=("${command[@]}" --gid-index 1)
    server=("${client[@]}")
  fi
  meet
}

# TEST SIZE ITERATIONS
ucx() {
  local port client server
  port=$(free_port)
  server=(env "UCX_TLS=$ucx_transports" UCX_NET_DEVICES=lo ucx_perftest -p "$port")
  client=("${server[@]}" -f -t "$1" -s "$2" -n "$3" -w $(($3 / 10)))
  meet
}

# From perftest's MiB or its millions of messages a second, whichever has more digits.
bandwidth() {
  perftest "$@" --noPeak | awk '{ print ($1 > 10000 ? $4 * 1.048576 : $1 * $5) / 1000 }'
}
rate() { perftest "$@" --noPeak | awk '{ print $5 }'; }
latency() { perftest "$@" | awk '{ print $5 }'; }
ucx_bandwidth() { ucx tag_bw "$@" | awk -v size="$1" '{ print size * $8 / 1e9 }'; }
ucx_rate() { ucx ucp_put_bw 8 100000 | awk '{ print $8 / 1e6 }'; }
ucx_latency() { ucx tag_lat "$@" | awk '{ print $2 }'; }

program() { "$programs/$1" "${@:2}"; }
isolated() { "$installation/bin/urxe" run --isolate --link "$link" -- "$programs/$1" "${@:2}"; }
connections() { isolated connections rate 1 "$1" | awk '{ print $1 / 1000 }'; }

start_up() {
  local start=$EPOCHREALTIME
  "$installation/bin/urxe" run --isolate -- ibv_devinfo >/dev/null || return
  awk "BEGIN { print ($EPOCHREALTIME - $start) * 1000 }"
}

# Each of these runs `COMMAND...` in another way.
provider=urxe subcommand=run faults=() pinned=() ucx_transports=tcp
in_memory() { ucx_transports=sm "$@"; }
thousands() { "$@" | awk '{ print $1 * 1000 }'; }
stock() { provider=rxe "$@"; }
mlx5() { provider=mlx5 "$@"; }
checked() { subcommand=check "$@" 2> >(grep -v "^urxe check: no" >&2); }
linux() { provider=linux "$@"; }
lossy() {
  local faults=(--fault drop=1%) # The server's faults strike both directions.
  "$@"
}
one_cpu() {
  local pinned=(taskset --cpu-list "$(awk -F '[\t,-]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)")
  "$@"
}
