# shellcheck shell=bash disable=SC2034,SC2154
# Hosts as network namespaces. Needs root. Follows harness.sh.

has_left_our_namespace() { [[ ! /proc/$1/ns/net -ef /proc/self/ns/net ]]; }

# Makes a namespace that lasts as long as the case, and sets `host` to a process in it.
new_host() {
  unshare --net sleep infinity &
  host=$!
  eventually has_left_our_namespace "$host"
  on "$host" ip link set lo up
}

on() { nsenter --net --target "$@"; }

configure_link() {
  on "$1" ip address add "192.0.2.$2/24" dev veth0
  on "$1" ip address add "2001:db8::$2/64" dev veth0 nodad
  on "$1" ip link set veth0 addrgenmode none
  on "$1" ip link set veth0 mtu "$3" up
}

link_is_up() { [[ $(on "$1" ip link show veth0) == *'state UP'* ]]; }

# Puts the server and the client on two hosts, joined by a veth with this MTU.
use_two_hosts() {
  new_host
  server_host=$host
  new_host
  client_host=$host
  on "$server_host" ip link add veth0 type veth peer name veth0 netns "$client_host"
  configure_link "$server_host" 1 "$1"
  configure_link "$client_host" 2 "$1"
  eventually link_is_up "$server_host"
  eventually link_is_up "$client_host"
  local run=(urxe "$subcommand" --provider "$provider" --netdev veth0 --)
  server_run=(nsenter --net --target "$server_host" "${run[@]}")
  client_run=(nsenter --net --target "$client_host" "${run[@]}")
  server_address=192.0.2.1
}

# Prints the kernel's count NAME on the server's host.
kernel_count() { on "$server_host" nstat -asz "$1" | awk 'NR == 2 { print $2 }'; }

lose_packets() {
  on "$1" nft -f - <<<'table inet loss {
    chain input {
      type filter hook input priority 0
      udp dport 4791 numgen random mod 100 < 5 drop
    }
  }'
}
