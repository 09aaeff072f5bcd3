#!/bin/bash
# What other users and other hosts cannot do to a fabric. Needs root.
# shellcheck disable=SC2016 # Perl's variables, and those that a run sets.
source tests/harness/harness.sh
source tests/harness/hosts.sh

provider=urxe
multicast_group=239.47.91.1

as_owner() { on "$host" "${as_user[@]}" "$@"; }

as_stranger() { on "$host" setpriv --reuid=65533 --regid=65533 --clear-groups "$@"; }

# Keeps a run going on a new host, and sets `run` to its process and `directory` to its directory.
start_run() {
  new_host
  umask 0
  on "$host" urxe run -- sh -c 'echo $$ "$URXE_RUN" >started; exec sleep 100' &
  eventually test -s started
  read -r run directory <started
}

# The abstract sockets that listen on the host. The shortest name comes first: the broker's own.
listening_names() { on "$host" ss --unix --listening --no-header | grep -oP ' @\K\S+' | sort; }

# Prints how many bytes come first from the socket NAME: 0 if it hangs up. `AS...` is the user.
greeting_of() {
  "${@:2}" perl -MSocket -e 'alarm 20;
    socket $peer, AF_UNIX, SOCK_SEQPACKET, 0 and connect $peer, pack_sockaddr_un "\0$ARGV[0]" or die;
    recv $peer, $greeting, 4096, 0; print length $greeting' "$1"
}

broker_hangs_up_on_another_user() {
  local name names
  start_run
  mapfile -t names < <(listening_names)
  expect_at_least ${#names[@]} 2
  expect_at_least "$(greeting_of "${names[0]}" as_owner)" 1
  for name in "${names[@]}"; do expect_equal "$(greeting_of "$name" as_stranger)" 0; done
  on "$host" urxe run -- self_write
}

# Listens on the socket NAME as the stranger, and keeps what it is sent in `heard`.
pose_as() {
  : >heard
  as_stranger perl -MSocket -e '
    socket $own, AF_UNIX, SOCK_SEQPACKET, 0 and bind $own, pack_sockaddr_un "\0$ARGV[0]" or die;
    listen $own, 99; open $ready, ">", "posing"; $| = 1;
    while (accept $peer, $own) { recv $peer, $message, 4096, 0; print $message }' "$1" >heard &
  eventually test -e posing
}

# The stranger takes the name of the broker's socket number INDEX before the fabric starts.
run_does_not_trust_another_users_broker() {
  local names
  start_run
  mapfile -t names < <(listening_names)
  new_host
  pose_as "${names[$1]}"

  expect_status 125 on "$host" urxe run --port 4791 -- touch ran 2>errors.log
  expect_one_line errors.log 'another user.*--isolate'
  test ! -e ran
  # The default fabric goes elsewhere.
  on "$host" urxe run -- sh -c 'self_write && echo "$URXE_PORT" >port'
  expect_status 1 grep -x 4791 port
  test ! -s heard
}

# Binds the UDP port 4791 as the fabric does. `AS...` is the user.
share_the_port() {
  "$@" perl -MSocket -e '
    socket $own, AF_INET, SOCK_DGRAM, 0 or die;
    setsockopt $own, SOL_SOCKET, $_, 1 or die for SO_REUSEPORT, SO_REUSEADDR;
    bind $own, pack_sockaddr_in 4791, INADDR_LOOPBACK or exit 1'
}

another_user_cannot_have_the_port() {
  start_run
  share_the_port as_owner
  expect_status 1 share_the_port as_stranger
  expect_status 125 as_stranger "$installation/bin/urxe" run --port 4791 -- true 2>errors.log
  expect_one_line errors.log 'port 4791 on lo is in use'
}

another_user_cannot_reach_the_runs_files() {
  local files
  start_run
  # The run's own descriptors lead to its state as well.
  mapfile -t files < <(find "$directory" "/proc/$run/fd" -not -lname 'lib/*' -not -name lib)
  expect_at_least ${#files[@]} 50
  as_owner test -r "$directory/state" -a -w "$directory/state"
  expect_equal "$(as_stranger perl -e 'use filetest "access"; print grep { -r or -w } @ARGV' \
    "${files[@]}")" ''

  # Naming the run does not make a program a part of it.
  local environment
  mapfile -d '' environment <"/proc/$run/environ"
  expect_match "$(as_owner env -i "${environment[@]}" ibv_devices)" urxe0
  as_stranger env -i "${environment[@]}" ibv_devices >devices.log 2>&1 || true
  expect_status 1 grep urxe0 devices.log
}

# Prints the sum of the kernel's counts `NAME...` on the server's host, for IPv4 and IPv6.
udp_count() {
  local name sum=0
  for name in "$@"; do sum=$((sum + $(kernel_count "Udp$name") + $(kernel_count "Udp6$name"))); done
  echo $sum
}

has_counted() { (($(udp_count InDatagrams NoPorts IgnoredMulti) >= $1)); }

# The other host sends a datagram to each address of a fabric on INTERFACE, started with `OPTION...`.
datagrams_from_another_host() {
  local address addresses=(192.0.2.1 2001:db8::1 192.0.2.255 "$multicast_group")
  local -A own_address=([lo]=127.0.0.1 [veth0]=192.0.2.1)
  use_two_hosts 1500
  # As if another program had joined the group there, so that only the socket can keep it out.
  on "$server_host" ip address add $multicast_group/32 dev veth0 autojoin
  on "$client_host" ip route add 224.0.0.0/4 dev veth0
  on "$server_host" urxe run "${@:2}" -- \
    stdbuf -oL mckey -m $multicast_group -b "${own_address[$1]}" >server.log 2>&1 &
  eventually grep -qs joined server.log

  for address in "${addresses[@]}"; do
    on "$client_host" perl -MIO::Socket::IP -e '
      IO::Socket::IP->new(Proto => "udp", PeerHost => $ARGV[0], PeerPort => 4791, Broadcast => 1)
        ->send("\0" x 32) or die' "$address"
  done

  eventually has_counted ${#addresses[@]}
  on "$server_host" ss --udp --tcp --raw --all --numeric --no-header >sockets.log
  expect_at_least "$(grep -c "$multicast_group%$1:4791" sockets.log)" 1
  expect_status 1 grep -v "%$1:4791 " sockets.log
}

nothing_listens_beyond_loopback() {
  datagrams_from_another_host lo
  expect_equal "$(udp_count InDatagrams)" 0
}

netdev_lets_other_hosts_in() {
  datagrams_from_another_host veth0 --netdev veth0
  expect_equal "$(udp_count NoPorts IgnoredMulti)" 0
}

check broker_hangs_up_on_another_user
check run_does_not_trust_another_users_broker 0
check run_does_not_trust_another_users_broker 1
check another_user_cannot_have_the_port
check another_user_cannot_reach_the_runs_files
check nothing_listens_beyond_loopback
check netdev_lets_other_hosts_in
