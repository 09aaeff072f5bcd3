#!/bin/bash
# iproute2's `rdma`, and the counters, across the runs of a fabric.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh

port=/sys/class/infiniband/urxe0/ports/1

on_fabric() { "${client_run[@]}" "$@"; }

# `rdma ARG...` on the fabric must print a match of REGEX.
shows() { [[ $(on_fabric rdma "${@:2}") =~ $1 ]]; }

statistic() { on_fabric rdma statistic show link urxe0/1 | grep -oP " $1 \K\d+"; }

devices_and_links_match_sysfs() {
  local run=(urxe run --isolate --name zebra --add-device ant:full --) guid
  guid=$("${run[@]}" cat /sys/class/infiniband/ant/node_guid)
  expect_match "$("${run[@]}" rdma dev)" "^0: zebra: node_type ca .*1: ant: .* node_guid $guid"
  expect_match "$("${run[@]}" rdma link show ant/1)" \
    '^link ant/1 state ACTIVE physical_state LINK_UP netdev lo $'
}

changes_are_not_permitted() {
  urxe run --isolate --explain -- sh -c 'rdma link delete urxe0; ibv_devices' >out.log 2>&1
  expect_match "$(<out.log)" 'refused \(EPERM\).*Operation not permitted.*urxe0'
}

another_run_is_seen_until_it_dies() {
  use_own_fabric
  urxe run --port "$fabric" --name other -- ibv_rc_pingpong -g 0 -p "$(free_port)" >server.log &
  local server=$!
  eventually shows "^link urxe0/1 .* type RC state INIT .* pid $server comm ibv_rc_pingpong" \
    resource show qp
  expect_match "$(urxe run --isolate -- rdma resource)" 'pd 0 cq 0 qp 0'
  kill -KILL $server
  wait $server || true
  shows 'pd 0 cq 0 qp 0 cm_id 0 mr 0 ctx 0 srq 0' resource
}

cm_ids_show_their_addresses() {
  use_own_fabric
  serve rping -s -p $cm_port
  eventually shows "state LISTEN ps TCP pid $server comm rping src-addr 0.0.0.0:$cm_port" \
    resource show cm_id
  "${client_run[@]}" rping -c -a 127.0.0.1 -p $cm_port >client.log 2>&1 &
  eventually shows "lqpn [0-9]+ qp-type RC state CONNECT ps TCP pid $! comm rping \
src-addr 127.0.0.1:[0-9]+ dst-addr 127.0.0.1:$cm_port" resource show cm_id
}

statistics_add_up_the_runs_that_live_and_that_have_ended() {
  use_own_fabric
  "${server_run[@]}" sh -c "self_write && cat $port/hw_counters/sent_pkts >lives && exec sleep inf" &
  eventually test -s lives
  on_fabric sh -c "self_write && cat $port/hw_counters/sent_pkts >ended && echo \$URXE_RUN >run"
  eventually test ! -e "$(<run)"
  expect_at_least "$(<ended)" 2
  expect_equal "$(statistic sent_pkts)" $(($(<lives) + $(<ended)))
  expect_equal "$(statistic icrc_err)" 0
}

# Opening the device waits for nobody.
stopped_broker_holds_up_no_verb() {
  # shellcheck disable=SC2016 # The run sets it.
  urxe run --isolate -- sh -c 'echo $URXE_PORT >port
    until [ -e stopped ]; do sleep 0.02; done
    ibv_devinfo >out.log && touch done' &
  eventually test -s port
  local broker status=0
  broker=$(broker_of "$(<port)")
  kill -STOP "$broker"
  touch stopped
  patience_seconds=10 eventually test -e "done" || status=$?
  kill -CONT "$broker"
  return $status
}

cm_messages_are_counted() {
  use_own_fabric
  serve rdma_server -p $cm_port
  eventually shows LISTEN resource show cm_id
  on_fabric sh -c "rdma_client -s 127.0.0.1 -p $cm_port && grep -r . $port/cm_*" >out.log
  for line in cm_tx_msgs/{req,rtu}:'[1-9]' cm_rx_msgs/rep:'[1-9]' cm_rx_msgs/req:0; do
    expect_match "$(<out.log)" "$line"
  done
}

check devices_and_links_match_sysfs
check changes_are_not_permitted
check another_run_is_seen_until_it_dies
check cm_ids_show_their_addresses
check statistics_add_up_the_runs_that_live_and_that_have_ended
check stopped_broker_holds_up_no_verb
check cm_messages_are_counted
