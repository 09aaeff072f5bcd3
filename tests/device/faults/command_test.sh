#!/bin/bash
# The command lines of --fault and `urxe ctl`, and real programs under faults.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh

# `urxe ARG...` must fail with one line that matches REGEX.
refused() {
  expect_status 125 urxe "${@:2}" >out.log 2>error.log
  expect_one_line error.log "$1"
  expect_equal "$(<out.log)" ''
}

bad_spec() { refused "$2" run --isolate --fault "$1" -- echo ran; }

# The faults of `urxe run ARG...`, as `urxe ctl` lists them.
faults_of() {
  urxe run --isolate "$@" -- "$installation/bin/urxe" ctl | sed -n 's/^  fault //p'
}

takes_a_list_as_people_type_it() {
  faults_of --fault $' drop = 5 % , delay=1.5ms : opcode=Write-Only\r\n' --fault ordering >out.log
  expect_equal "$(<out.log)" 'drop = 5 % struck 0 of 0
delay=1.5ms : opcode=Write-Only struck 0 of 0
ordering'
}

prints_a_seed_only_if_one_matters() {
  urxe run --isolate --fault drop=0.5 -- "$installation/bin/urxe" ctl >out.log 2>error.log
  expect_one_line error.log '^urxe: seed ([0-9]+); --seed [0-9]+ repeats'
  expect_match "$(<out.log)" "seed ${BASH_REMATCH[1]}"$'\n'
  urxe run --isolate --fault reorder --seed 18446744073709551615 -- true 2>error.log
  expect_one_line error.log 'seed 18446744073709551615;'
  expect_equal "$(urxe run --isolate --fault drop:nth=3 -- true 2>&1)" ''
}

nested_run_inherits_unless_it_has_its_own() {
  # shellcheck disable=SC2016 # The inner shell's.
  local own='exec "$0" ctl --pid $$' urxe=$installation/bin/urxe
  urxe run --isolate --fault drop=0.5 --seed 9 -- "$urxe" run -- sh -c "$own" "$urxe" >out.log
  expect_equal "$(grep -c -e 'seed 9$' -e 'fault drop=0.5' out.log)" 4
  urxe run --isolate --fault drop=0.5 -- "$urxe" run --fault delay=1ms -- sh -c "$own" "$urxe" >out.log
  expect_equal "$(grep -c 'fault drop' out.log) $(grep -c 'fault delay' out.log)" '1 1'
}

# The last ACK and the goodbye are spared: nobody stays to repeat those.
rping_survives() {
  use_own_fabric
  client_run=("${client_run[@]::${#client_run[@]}-1}" --seed 3 --fault "$1" --)
  rping_pair 0.0.0.0 "$server_address"
  expect_at_least $(($(counter client retransmitted_pkts) + $(counter client duplicate_request))) 1
}

ctl() { urxe ctl --port "$fabric" "$@"; }

lists_connected_qps() { [[ $(ctl | grep -c '^    qp 0x[0-9a-f]* urxe0 RC RTS peer 0x') == 2 ]]; }

# Leaves an endless rping going.
start_rping() {
  use_own_fabric
  serve rping -s -p $cm_port
  eventually sh -c "${client_run[*]} rdma resource show cm_id | grep -q LISTEN"
  "${client_run[@]}" rping -c -a 127.0.0.1 -p $cm_port >client.log 2>&1 &
  client=$!
  eventually lists_connected_qps
}

lists_a_fabric_from_outside() {
  start_rping
  ctl list >out.log
  expect_equal "$(head -n 1 out.log)" "fabric lo port $fabric"
  for pid in "$server" "$client"; do
    grep "^run $pid \"rping\" port up seed " out.log
    grep -x "  process $pid \"rping\"" out.log
  done
  expect_equal "$(grep -c '^  device urxe0 sent_pkts [1-9][0-9]* rcvd_pkts [1-9]' out.log)" 2
  expect_equal "$(ctl --pid "$client" | grep -c -e ^run -e '^  process')" 2

  refused 'no process 1;' ctl --port "$fabric" --pid 1
  refused 'process 1 has no device open' ctl --port "$fabric" partition 1
  refused 'no device "mlx5_0"' ctl --port "$fabric" fatal mlx5_0
  refused 'nearest is drop' ctl --port "$fabric" fault dorp=1
}

rping_hears_of_a_fatal_error() {
  start_rping
  ctl --pid "$client" fatal
  eventually grep 'device removal' client.log
}

accepts() { urxe run --isolate --fault "$1" -- true; }

check accepts completion=GENERAL_ERR,completion=IBV_WC_FATAL_ERR,ibv_reg_mr=ENOTSUP
check bad_spec drop=2 '"2" is no probability'
check bad_spec drop=-0.1 'no probability'
check bad_spec drop=nan 'no probability'
check bad_spec drop= 'no probability'
check bad_spec drop=0,05 'write a fraction like 0.05'
check bad_spec '' 'names nothing'
check bad_spec drop=0.1, 'names nothing'
check bad_spec dorp=0.1 'nearest is drop'
check bad_spec delay=5 'with its unit'
check bad_spec delay=61s 'up to 60s'
check bad_spec drop:opcode=wirte 'nearest is write'
check bad_spec drop:qpn=5 'nearest is qp'
check bad_spec drop:qp=0x1000000 'from 1 to 16777215'
check bad_spec drop:qp=5:nth-qp=1 'two QPs'
check bad_spec drop:nth=1:nth=2 'nth= twice'
check bad_spec ordering=0.5 'takes no value'
check bad_spec ibv_reg_mr=EIO:opcode=write 'only a fault of packets'
check bad_spec "drop$(printf ',drop%.0s' {1..32})" 'at most 32 faults'
check refused 'provider rxe' run --isolate --provider rxe --fault ibv_post_send=EIO -- echo ran
check refused 'must be a number' run --isolate --seed -1 -- echo ran
check refused 'no fabric on UDP port 9 ' ctl --port 9
check refused 'sideways' ctl port sideways
check takes_a_list_as_people_type_it
check prints_a_seed_only_if_one_matters
check nested_run_inherits_unless_it_has_its_own
check_each_provider rping_survives drop=10%:opcode=write,drop=10%:opcode=read_response,drop:opcode=rep:nth=1
check_each_provider rping_survives duplicate=20%,reorder=20%,delay=200us
check lists_a_fabric_from_outside
check rping_hears_of_a_fatal_error
