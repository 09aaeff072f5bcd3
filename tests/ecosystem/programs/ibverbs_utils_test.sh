#!/bin/bash
# The programs of Debian's ibverbs-utils.
source tests/harness/harness.sh

devinfo() {
  urxe run --isolate --provider "$provider" -- ibv_devinfo -v >out.log 2>errors.log
  local shown
  shown=$(tr -s '\t ' ' ' <out.log)
  expect_equal "$(grep hca_id <<<"$shown")" 'hca_id: urxe0'
  expect_match "$shown" 'state: PORT_ACTIVE'
  expect_match "$shown" 'link_layer: Ethernet'
  expect_match "$shown" 'active_mtu: 4096'
  expect_match "$shown" 'GID\[ 0\]: ::ffff:127.0.0.1, RoCE v2'
  expect_match "$shown" 'GID\[ 1\]: ::ffff:127.0.0.1, RoCE v2'
  expect_equal "$(<errors.log)" ''
}

named_devices() {
  urxe run --isolate --provider "$provider" --name left --add-device right:full -- \
    ibv_devinfo >out.log
  expect_equal "$(awk '/hca_id/ { print $2 }' out.log | sort | xargs)" 'left right'
  expect_equal "$(grep node_guid out.log | sort -u | wc -l)" 2
}

each_side_with_another_provider() {
  use_own_fabric
  client_run=(urxe run --provider rxe --port "$fabric" --)
  pingpong -g 0 -c
}

locked_memory_limit() {
  ulimit -l 64
  pair 10 ibv_rc_pingpong -g 0 -n 10 -s 200016
}

# The program leaves this file behind, and no other user can open it.
xrc_pingpong() {
  rm -f /tmp/xrc_domain
  pair 400 ibv_xsrq_pingpong -n 100 -s 4096 -m 1024 -g 0 "$@"
  rm /tmp/xrc_domain
  expect_equal "$(grep -hx success server.log client.log | xargs)" 'success success'
  expect_equal "$(counter server rdma_recvs) $(counter client rdma_recvs)" '100 100'
}

# It is here since only one can run at a time.
mlx5_xrc_pingpong() {
  server_run=(urxe "$subcommand" --provider mlx5 --set hw_counters=urxe --port "$(free_port)" --)
  client_run=("${server_run[@]}")
  xrc_pingpong "$@"
}

check_each_provider devinfo
check_each_provider named_devices
check_each_provider pingpong -g 0
check_each_provider pingpong -g 0 -e
check_each_provider pingpong -g 0 -N
check_each_provider pingpong -g 0 -c
check_each_provider pingpong -g 1
check_each_provider on_the_default_fabric pingpong -g 0
check_each_provider locked_memory_limit
check each_side_with_another_provider

for events in '' --events; do
  check_each_provider pingpong_of 1 ibv_ud_pingpong -s 2048 -g 0 -c $events
  check_each_provider pingpong_of 4 ibv_uc_pingpong -s 4096 -m 1024 -g 0 -c $events
  check_each_provider pingpong_of 4 ibv_srq_pingpong -s 4096 -m 1024 -g 0 -c $events
  # The stock provider cannot name the SRQ that a request is for.
  check xrc_pingpong $events
  check mlx5_xrc_pingpong $events
done
check_each_provider pingpong -g 0 -c --odp
check_each_provider pingpong -g 0 -c --odp --iodp --prefetch
check pingpong -g 0 -c --dm
check pingpong -g 0 --ts
