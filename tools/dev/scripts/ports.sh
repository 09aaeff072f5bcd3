# shellcheck shell=bash
# Finds ports for servers, and waits for the servers.

# Prints a port that no TCP or UDP socket has, below those that the kernel hands out itself.
free_port() {
  local port
  while port=$((10000 + SRANDOM % 20000)); do
    grep -qs "$(printf ':%04X ' "$port")" /proc/net/{tcp,udp}{,6} || break
  done
  echo "$port"
}

# Waits until TCP port PORT is listening in the network namespace of process PID, or PID has ended.
await_listener() {
  local pid=$1 port=$2 deadline=$((SECONDS + 60))
  until grep -qs "$(printf ':%04X 0*:0000 0A' "$port")" "/proc/$pid/net/"tcp{,6}; do
    if [[ ! -e /proc/$pid/net/tcp ]] || ((SECONDS > deadline)); then
      echo "the server did not come to listen on port $port" >&2
      return 1
    fi
    sleep 0.02
  done
}
