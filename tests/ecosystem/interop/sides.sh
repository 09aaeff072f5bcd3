# shellcheck shell=bash disable=SC2034,SC2154
# Two sides: `urxe` on tap0, and `linux`, the guest's rxe. Follows harness.sh, under beside_guest.

urxe_options=(--netdev tap0 --explain)

# Runs `COMMAND...` on SIDE, where the test's files are.
at() (
  local run=(tests/harness/guest/on_guest)
  [[ $1 == linux ]] || run=(urxe run "${urxe_options[@]}" --)
  cd "$stage" && exec "${run[@]}" "${@:2}"
)

# Likewise, and adds the output to SIDE.log. urxe's ends with its faults' scores and its counters.
logged_at() {
  local report=()
  # shellcheck disable=SC2016 # The inner shell's arguments.
  [[ $1 == linux ]] || report=(counted.sh sh -c '"$@" && tools/dist/bin/urxe ctl' -)
  at "$1" "${report[@]}" "${@:2}" >>"$1.log" 2>&1
}

# Prints the address of SIDE in this VERSION of IP.
address_of() {
  local -A prefix=([4]=192.0.2. [6]=2001:db8::) host=([urxe]=1 [linux]=2)
  echo "${prefix[$2]}${host[$1]}"
}

datagrams_received() {
  local -A name=([4]=UdpInDatagrams [6]=Udp6InDatagrams)
  nstat -asz "${name[$ip]}" | awk 'NR == 2 { print $2 }'
}

# Runs `COMMAND...` with SIDE as `requester` and the other as `responder`. Sets `ip` to 4 or 6, as
# VERSION is IPv4 or IPv6, and `gid` to the index that has such an address on both sides.
from() {
  local requester=$1 responder=linux ip=${2#IPv} gid=1 before
  [[ $requester == urxe ]] || responder=urxe
  [[ $ip == 4 ]] || gid=2
  before=$(datagrams_received)
  "${@:3}"
  expect_at_least "$(datagrams_received)" $((before + 1))
  expect_status 1 grep -E '^counter (icrc_err|malformed_pkts) [^0]' urxe.log
}

# Runs `COMMAND... -p PORT` on the responder and `COMMAND... -p PORT ADDRESS` on the requester.
meet_over_tcp() {
  local port server
  port=$(free_port)
  logged_at "$responder" "$@" -p "$port" &
  server=$!
  at "$responder" bash -c "source tools/dev/scripts/ports.sh && await_listener self $port"
  logged_at "$requester" "$@" -p "$port" "$(address_of "$responder" 4)"
  wait $server
}

cm_listens() { [[ $(at "$1" rdma resource show cm_id) == *LISTEN*":$2 "* ]]; }

linux_counter() { at linux cat "/sys/class/infiniband/rxe0/ports/1/hw_counters/$1"; }

# Runs `COMMAND...` with `--fault FAULT`. urxe must have dropped packets, the requester must have
# gone back, and the responder's COUNTER must have risen.
recovers() {
  local -A sign=([$requester]=completer_retry_err [$responder]=$1)
  local before
  urxe_options+=(--fault "$2" --seed "${URXE_TEST_SEED:-1}")
  before=$(linux_counter "${sign[linux]}")
  "${@:3}"
  grep -E '^ +fault .* struck [1-9]' urxe.log
  expect_at_least "$(linux_counter "${sign[linux]}")" $((before + 1))
  expect_at_least "$(counter urxe "${sign[urxe]}")" 1
}

# The responder must have seen a gap among the requests.
losing() { recovers out_of_seq_request "$@"; }

# The responder must have seen a request twice.
losing_only_replies() { recovers duplicate_request "$@"; }
