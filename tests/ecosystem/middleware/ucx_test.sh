#!/bin/bash
# UCX, alone and beneath Open MPI. It may use no transport but the device's.
source tests/harness/harness.sh

# A side whose last message finds its peer gone would wait for minutes.
export UCX_UD_LINGER_TIMEOUT=5s UCX_WARN_UNUSED_ENV_VARS=n

# UCX's own I/O demo reads and writes blocks of SIZE bytes over TRANSPORTS, and checks each. The
# sides meet through rdma_cm.
io_demo_over() {
  local size=$2 blocks=40
  local demo=(io_demo -q -d "$size:$size")
  export UCX_TLS=$1
  use_own_fabric
  "${server_run[@]}" "${demo[@]}" >server.log 2>&1 &
  eventually grep -qs 'started listener' server.log
  "${client_run[@]}" counted.sh "${demo[@]}" -o read,write -i $blocks -w 4 -c 1 127.0.0.1 \
    >client.log 2>&1
  grep "Client exit with status 'OK'" client.log
  expect_status 1 grep -E 'ERROR|WARN' server.log client.log
  expect_at_least $(($(counter client sent_pkts) + $(counter client rcvd_pkts))) \
    $((blocks * (size / 4096 + 1)))
}

# The operations that the demo does not use. ucx_perftest does not look at the data.
ucx_perftest_of() {
  export UCX_TLS=rc_v,ud_v
  pair 100 ucx_perftest -t "$@" -n 100 -w 1 -f
  grep -E '^ +100 ' client.log
}

all_reduce() {
  UCX_TLS=rc_v,ud_v urxe "$subcommand" --isolate --provider "$provider" -- counted.sh \
    mpirun -n 4 --mca pml ucx --mca pml_ucx_devices any --oversubscribe \
    "$stage/tests/ecosystem/middleware/all_reduce" >job.log 2>&1
  expect_equal "$(grep -c '^rank [0-3] of 4: all sums are right$' job.log)" 4
  # Each rank must get at least one vector's worth, and the largest is 512 packets.
  expect_at_least "$(counter job rcvd_pkts)" $((4 * 512))
}

for size in 1000 1000000; do
  check_each_provider io_demo_over rc_v,ud_v $size
  check_each_provider io_demo_over ud_v $size
done
for operation in ucp_put_bw ucp_get ucp_fadd ucp_cswap; do
  check_each_provider ucx_perftest_of $operation
done
check_each_provider all_reduce
