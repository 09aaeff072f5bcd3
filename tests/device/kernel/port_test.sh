#!/bin/bash
# The port follows its interface. Needs root.
source tests/harness/harness.sh
source tests/harness/hosts.sh

port=/sys/class/infiniband/urxe0/ports/1

# Starts a run on the server's host that prints its events, and sets `watcher` to its process.
watch_port() {
  use_two_hosts 1500
  "${server_run[@]}" stdbuf -oL ibv_asyncwatch >events.log &
  watcher=$!
  eventually grep -q 'async event FD' events.log
  mapfile -d '' environment <"/proc/$watcher/environ"
}

# Runs `COMMAND...` in that run.
in_run() { on "$server_host" "${as_user[@]}" env -i "${environment[@]}" "$@"; }

events() { grep -oP 'IBV_EVENT_\K\w+(?= .*port 1)' events.log | xargs; }
events_are() { [[ $(events) == "$1" ]]; }

# Runs `ip ARG...` on HOST, and waits for just these further EVENTS.
causes() {
  local expected
  expected=$(xargs <<<"$(events) $1")
  on "$2" ip "${@:3}"
  eventually events_are "$expected"
}

# Prints INDEX=ADDRESS for each GID.
gids() { in_run ibv_devinfo -v | sed -nE 's/.*GID\[ *([0-9]+)\]:\s+([^,]+),.*/\1=\2/p' | xargs; }

addresses_keep_their_indices() {
  local first=::ffff:192.0.2.1
  watch_port
  causes GID_CHANGE "$server_host" address add 198.51.100.1/24 dev veth0
  expect_equal "$(gids)" "0=$first 1=$first 2=2001:db8::1 3=::ffff:198.51.100.1"

  causes GID_CHANGE "$server_host" address del 2001:db8::1/64 dev veth0
  expect_equal "$(gids)" "0=$first 1=$first 3=::ffff:198.51.100.1"
  expect_equal "$(in_run cat $port/gids/2)" 0000:0000:0000:0000:0000:0000:0000:0000
  expect_status 1 in_run cat $port/gid_attrs/ndevs/2

  on "$server_host" ip address add 203.0.113.9/24 dev lo
  causes GID_CHANGE "$server_host" address add 203.0.113.1/24 dev veth0
  expect_equal "$(in_run cat $port/gids/2 $port/gid_attrs/{types,ndevs}/2 | xargs)" \
    '0000:0000:0000:0000:0000:ffff:cb00:7101 RoCE v2 veth0'

  causes GID_CHANGE "$server_host" address del 192.0.2.1/24 dev veth0
  expect_equal "$(gids)" '0=::ffff:203.0.113.1 2=::ffff:203.0.113.1 3=::ffff:198.51.100.1'
}

new_address_carries_traffic() {
  watch_port
  causes GID_CHANGE "$server_host" address add 198.51.100.1/24 dev veth0
  in_run rping -s -a 198.51.100.1 -C 3 -V &
  eventually listens
  in_run rping -c -a 198.51.100.1 -C 3 -V
  wait $!
}

listens() { [[ $(in_run rdma resource show cm_id) == *LISTEN* ]]; }

# The port's state and physical state must be these, as `rdma` and as sysfs put them.
port_is() {
  expect_match "$(in_run rdma link)" "state $1 physical_state $2 "
  expect_match "$(in_run ibv_devinfo -v)" "PORT_$1 .*phys_state:[[:space:]]+$2 "
  expect_match "$(in_run cat $port/state $port/phys_state | xargs)" "^.: $1 $3$"
}

state_follows_the_link() {
  watch_port
  causes GID_CHANGE "$server_host" address del 2001:db8::1/64 dev veth0
  causes PORT_ERR "$server_host" link set veth0 down
  port_is DOWN DISABLED '3: Disabled'
  causes PORT_ACTIVE "$server_host" link set veth0 up
  port_is ACTIVE LINK_UP '5: LinkUp'
  causes PORT_ERR "$client_host" link set veth0 down
  port_is DOWN POLLING '2: Polling'
  causes PORT_ACTIVE "$client_host" link set veth0 up
  printf 'link set veth0 %s\n' down up >flap
  causes 'PORT_ERR PORT_ACTIVE' "$server_host" -batch flap
  expect_equal "$(in_run cat $port/hw_counters/link_downed)" 3
  expect_match "$(in_run rdma statistic)" ' link_downed 3 '

  causes 'PORT_ERR GID_CHANGE' "$server_host" link delete veth0
  expect_equal "$(gids)" ''
}

active_mtu_is() { [[ $(in_run ibv_devinfo) =~ active_mtu:[[:space:]]+$1\  ]]; }

active_mtu_follows_the_link() {
  watch_port
  active_mtu_is 1024
  on "$server_host" ip link set veth0 mtu 4200
  eventually active_mtu_is 4096
  expect_equal "$(events)" ''
}

wakeups() { awk '/ctxt_switches/ { sum += $2 } END { print sum }' "/proc/$watcher"/task/*/status; }

sleeps() { [[ $(ps -L -o state= -p "$watcher" | sort -u) == S ]]; }

idle_process_is_never_woken() {
  local before
  watch_port
  eventually sleeps
  before=$(wakeups)
  on "$server_host" ip address add 203.0.113.9/24 dev lo
  sleep 0.3
  expect_equal "$(wakeups)" "$before"
}

check_each_provider addresses_keep_their_indices
check_each_provider state_follows_the_link
provider=urxe
check new_address_carries_traffic
check active_mtu_follows_the_link
check idle_process_is_never_woken
