#!/bin/bash
# The faults for `urxe doctor` that only root can arrange.
source tests/harness/harness.sh
source tests/harness/hosts.sh
source tests/commands/setup/findings.sh

default_port_is_taken() {
  new_host
  expect_match "$(on "$host" urxe doctor)" 'ok +port +UDP port 4791'
  occupy_udp_port 4791 nsenter --net --target "$host"
  finds warning port '4791 .* take 25534' rdma_rxe on "$host" urxe doctor
}

interface_is_not_ready() {
  new_host
  local doctor=(on "$host" urxe doctor --netdev veth0)
  on "$host" ip link add veth0 type veth peer name veth1
  finds FAILED interface 'is down' 'ip link set veth0 up' "${doctor[@]}"
  on "$host" ip link set veth0 up
  finds FAILED interface 'no IP address' 'give it one' "${doctor[@]}"
  on "$host" ip address add 192.0.2.1/24 dev veth0
  finds FAILED interface 'no carrier' connect "${doctor[@]}"
  on "$host" ip link set veth1 up
  eventually link_is_up "$host"
  expect_match "$("${doctor[@]}")" 'ok +interface +veth0, with GID [:f]*192.0.2.1 .*ok +device'
}

firewall_drops_udp() {
  new_host
  on "$host" nft -f - <<<'table inet firewall {
    chain input { type filter hook input priority 0; meta l4proto udp drop; }
  }'
  finds FAILED device '' 'let UDP pass on lo' on "$host" urxe doctor
}

# Runs `COMMAND...` where bin/printenv has been through CHANGE, on a mount with OPTIONS. It belongs
# to another user without privileges.
with_program() {
  mkdir -p bin
  # shellcheck disable=SC2016 # The inner shell's arguments.
  unshare --mount bash -ec '
    mount -t tmpfs -o "$2" none bin
    install -o 65533 -g 65533 /usr/bin/printenv bin
    $1 bin/printenv
    exec "${@:3}"' - "$@"
}

show_preload=(urxe run --isolate -- bin/printenv LD_PRELOAD)

# The dynamic linker must agree: it removes the variable.
gains_privileges() {
  finds FAILED program "$2" 'plain copy' \
    with_program "$1" suid urxe doctor --port "$(free_port)" bin/printenv
  expect_status 1 with_program "$1" suid "${show_preload[@]}" 2>errors.log
  expect_one_line errors.log "warning: .*$2"
}

gains_nothing() {
  with_program "$@" "${show_preload[@]}" 2>errors.log
  expect_equal "$(<errors.log)" ''
}

setuid_to_its_user() {
  with_program 'chmod ug+s' suid setpriv --reuid=65533 --regid=65533 --clear-groups \
    "$installation/bin/urxe" "${show_preload[@]:1}" 2>errors.log
  expect_equal "$(<errors.log)" ''
}

check default_port_is_taken
check interface_is_not_ready
check firewall_drops_udp
check gains_privileges 'chmod u+s' setuid
check gains_privileges 'chmod g+s' setgid
check gains_privileges 'setcap cap_ipc_lock=p' capabilities
check gains_nothing 'chmod u+s' nosuid
check gains_nothing 'chmod u+s' suid setpriv --no-new-privs
check gains_nothing 'setcap cap_ipc_lock=i' suid
check setuid_to_its_user
