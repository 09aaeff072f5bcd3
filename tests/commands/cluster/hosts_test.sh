#!/bin/bash
# A cluster's hosts, and how commands get to them.
# shellcheck disable=SC2016 # For the other host's shell.
source tests/harness/harness.sh
source tests/commands/cluster/cluster.sh

hosts_are_apart() {
  local host facts=()
  expect_equal "$(hostname)" host1
  touch /dev/shm/of_host1
  for host in 1 2 3; do
    expect_equal "$(urxe on host$host hostname)" host$host
    expect_equal "$(getent ahostsv4 host$host | awk '{ print $1; exit }')" 10.0.1.$host
    expect_equal "$(urxe on host$host id -u)" "$(id -u)"
    expect_match "$(urxe on host$host ip -brief address show eth1)" " 10.0.2.$host/24"
    expect_match "$(urxe on host$host ibv_devinfo -v -d urxe1)" "::ffff:10.0.2.$host, RoCE v2"
    facts+=("$(urxe on host$host cat /proc/sys/kernel/random/boot_id /sys/class/infiniband/urxe{0,1}/node_guid)")
  done
  expect_equal "$(printf '%s\n' "${facts[@]}" | sort -u | wc -l)" 9
  expect_status 1 urxe on host2 test -e /dev/shm/of_host1
  expect_equal "$(urxe on 10.0.2.3 hostname)" host3
}

on_brings_the_callers_surroundings() {
  mkdir 'a folder'
  cd 'a folder'
  umask 027
  expect_equal "$(WORD=$'two\nlines' urxe on host2 'echo "$PWD $WORD $(umask)"')" "$PWD "$'two\nlines 0027'
  expect_equal "$(echo in | urxe on host2 sh -c 'cat; echo err >&2' 2>errors)" in
  expect_equal "$(<errors)" err
  expect_equal "$(urxe on host2 printf '%s|' 'a b' '' '$HOME')" 'a b||$HOME|'
  expect_equal "$(ssh -x -o BatchMode=yes user@host2 echo '$((1 + 1))' '&&' hostname)" $'2\nhost2'
  expect_equal "$(urxe on host2 urxe on host3 hostname)" host3
  expect_equal "$(ulimit -Sn 321 && urxe on host2 'ulimit -Sn')" 321
  expect_equal "$(urxe on host2 cat <(echo substituted))" substituted
  expect_equal "$(trap '' HUP && urxe on host2 'kill -HUP $$; echo spared')" spared
  expect_status 7 urxe on host2 sh -c 'exit 7'
  expect_status 143 urxe on host2 sh -c 'kill $$'
  expect_status 125 urxe on host9 true 2>errors
  expect_one_line errors 'no host "host9"; it has host1, host2, host3'
}

on_passes_signals() {
  urxe on host2 sh -c 'trap "exit 3" USR1; touch ready; while :; do sleep 0.02; done' &
  eventually test -e ready
  kill -USR1 $!
  expect_status 3 wait $!

  urxe on host2 sleep 4711 &
  eventually urxe on host2 pgrep -x sleep
  kill -KILL $!
  eventually urxe on host2 '! pgrep -x sleep'
}

ends_as_its_command() {
  expect_status 5 urxe cluster -- sh -c 'exit 5'
  expect_status 138 urxe cluster -- sh -c 'kill -USR1 $$'
  expect_status 127 urxe cluster -- no-such-program
  expect_equal "$(echo in | urxe cluster --hosts 1 -- cat)" in
}

# HOW is a signal for `urxe cluster`, or else "exit".
leaves_nothing() {
  local cluster mark=$((RANDOM + 100000))
  urxe cluster --hosts 3 -- sh -c '
    urxe on host3 "setsid sleep $0 </dev/null >/dev/null 2>&1 &"
    echo "$URXE_CLUSTER" >directory.new; mv directory.new directory
    until [ -e exit ]; do sleep 0.02; done' "$mark" &
  cluster=$!
  eventually test -e directory
  eventually pgrep -fx "sleep $mark"
  if [[ $1 == exit ]]; then touch exit; else kill "-$1" $cluster; fi
  wait $cluster || :
  eventually bash -c '! pgrep -f "(sleep|done) $0\$"' "$mark"
  eventually test ! -e "$(<directory)"
}

a_shell_gives_the_terminal_back() {
  echo 'urxe cluster -- bash --norc -ic true; read -r line; echo "got $line"' >wrapper
  expect_match "$(echo typed | script -qec 'sh wrapper' /dev/null)" 'got typed'
}

works_in_shared_memory() (
  cd "$(mktemp -d /dev/shm/work.XXXXXX)"
  trap 'rm -r "$PWD"' EXIT
  chmod 777 .
  urxe cluster -- urxe on host2 touch made
  test -e made
)

says_when_namespaces_are_forbidden() {
  expect_status 125 "${as_user[@]}" unshare --user --map-current-user --keep-caps sh -c '
    echo 0 >/proc/sys/user/max_user_namespaces
    exec setpriv --inh-caps=-all --ambient-caps=-all "$0" cluster -- true' "$installation/bin/urxe" 2>errors
  expect_match "$(<errors)" 'needs user namespaces.*In Docker.*seccomp=unconfined.*On Ubuntu'
}

refuses() {
  expect_status 125 urxe "${@:2}" 2>errors
  expect_one_line errors "$1"
}

many_hosts_reach_each_other() {
  urxe on host40 rping -s -C 1 &
  eventually urxe on host17 rping -c -a host40 -C 1
  wait $!
}

pingpong_across() { across ibv_rc_pingpong -g 1 -n 100 "$@"; }

one_capture_has_all_hosts() {
  inside '--pcap all.pcap' pingpong_across -s 8
  expect_equal "$(urxe decode all.pcap | grep -c SEND_ONLY)" 200
}

explain_names_the_host() {
  expect_status 1 urxe cluster --explain --without srq -- urxe on host2 ibv_srq_pingpong 2>errors
  grep '^host2 urxe0: .*refused (EOPNOTSUPP)' errors
}

disagree_about_the_mtu() {
  urxe on host2 ibv_rc_pingpong -g 1 -n 1 -s 8 -m 512 &
  eventually urxe on host2 'ss -ltn | grep -q :18515'
  ibv_rc_pingpong -g 1 -n 1 -s 8 -m 1024 host2
  wait $!
}

the_checker_sees_both_hosts() {
  checked=yes inside '' pingpong_across
  checked=yes expect_status 1 inside '' disagree_about_the_mtu 2>findings
  grep 'ends-disagree: .* has a path MTU of 1024, but its peer, .* has 512' findings
}

a_matrix_covers_the_cluster() {
  urxe matrix --profile efa --profile full --expect-failure efa -- \
    "$installation/bin/urxe" cluster -- urxe on host2 sh -c 'ibv_rc_pingpong -g 1 -n 1 & until ibv_rc_pingpong -g 1 -n 1 localhost; do kill -0 $! || exit; done'
}

a_run_nests_in_a_host() {
  expect_match "$(urxe on host2 urxe run --profile efa -- ibv_devinfo -v)" '0x1d0f.*10\.0\.1\.2'
}

check inside '--hosts 3 --nics 2' hosts_are_apart
check inside '--hosts 3' on_brings_the_callers_surroundings
check inside '' on_passes_signals
check ends_as_its_command
for how in exit TERM KILL; do check leaves_nothing $how; done
check a_shell_gives_the_terminal_back
check works_in_shared_memory
check inside '' refuses 'cannot run inside another' cluster -- true
check says_when_namespaces_are_forbidden
check refuses 'works inside a cluster' on host2 true
check refuses 'no host "host3"; the nearest' cluster --fault drop:host=host3 -- true
check refuses 'makes its own interfaces' cluster --add-device other:full@lo -- true
check inside '--hosts 40' many_hosts_reach_each_other
check one_capture_has_all_hosts
check explain_names_the_host
check the_checker_sees_both_hosts
check a_matrix_covers_the_cluster
check inside '' a_run_nests_in_a_host
