# shellcheck shell=bash disable=SC2154
# Cases of UCX, alone and beneath Open MPI, over the transports in UCX_TLS.

# A side whose last message finds its peer gone would wait for minutes.
export UCX_UD_LINGER_TIMEOUT=5s UCX_WARN_UNUSED_ENV_VARS=n

# UCX's own I/O demo reads and writes blocks of SIZE bytes over TRANSPORTS, and checks each. The
# sides meet through rdma_cm.
io_demo_over() {
  local size=$2 blocks=40
  local demo=(io_demo -q -d "$size:$size")
  # It would also listen on TCP port 1337, which all cases share.
  export UCX_TLS=$1 UCX_SOCKADDR_TLS_PRIORITY=rdmacm
  ((${#server_run[@]})) || use_own_fabric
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
  pair 100 ucx_perftest -t "$@" -n 100 -w 1 -f
  grep -E '^ +100 ' client.log
}

all_reduce() {
  ((${#client_run[@]})) || use_own_fabric
  "${client_run[@]}" counted.sh \
    mpirun -n 4 --mca pml ucx --mca pml_ucx_devices any --oversubscribe \
    "$stage/tests/ecosystem/middleware/all_reduce" >job.log 2>&1
  expect_equal "$(grep -c '^rank [0-3] of 4: all sums are right$' job.log)" 4
  # Each rank must get at least one vector's worth, and the largest is 512 packets.
  expect_at_least "$(counter job rcvd_pkts)" $((4 * 512))
}
