# shellcheck shell=bash disable=SC2154
# A server and a client that meet through rdma_cm, and the programs that do. Follows harness.sh.

# The port is one of the fabric, and each case has its own fabric.
cm_port=7471

# Starts the server `COMMAND...`, and sets `server` to its process.
serve() {
  local options=()
  # `connect` does not wait for it to listen.
  [[ $subcommand == run ]] || options=(--allow late-listener)
  "${server_run[@]::${#server_run[@]}-1}" "${options[@]}" -- "$@" >>server.log 2>&1 &
  server=$!
}

# Runs `COMMAND...` as the client would, with --explain.
explained() { "${client_run[@]::${#client_run[@]}-1}" --explain -- "$@"; }

# One attempt of `connect`, whose `log` and `status` it uses.
finds_a_listener() {
  status=0
  explained "$@" >"$log" 2>&1 || status=$?
  ! grep -q -e 'REJECTED, status 8)' -e 'UNREACHABLE, status 1)' "$log"
}

# Runs the client `COMMAND...` and returns its status. The client is repeated while it is told that
# nobody listens yet.
connect() {
  local log=${log:-client.log} status
  eventually finds_a_listener "$@" || return
  return "$status"
}

# Runs the client to success. The device must have sent and received this many packets for it, of
# which the connection's own are three at most.
carry() {
  connect counted.sh "${@:3}"
  expect_at_least "$(counter client sent_pkts)" "$1"
  expect_at_least "$(counter client rcvd_pkts)" "$2"
}

# Pings a server that binds BIND, at ADDRESS.
rping_pair() {
  local options=(-p "$cm_port" -C 20 -S 5000 -V "${@:3}")
  serve rping -s -a "$1" "${options[@]}"
  carry 100 100 rping -c -v -a "$2" "${options[@]}"
  wait "$server"
  expect_equal "$(grep -c '^ping data: rdma-ping-' client.log)" 20
}

rping_works() { rping_pair 0.0.0.0 "$server_address" "$@"; }

ucmatose_works() {
  serve ucmatose -p $cm_port -C 50 "$@"
  carry 50 50 ucmatose -p $cm_port -C 50 "$@" -s "$server_address"
  wait "$server"
}

rdma_client_works() {
  serve rdma_server -p $cm_port
  carry 4 3 rdma_client -p $cm_port -s "$server_address"
  wait "$server"
}

rdma_xclient_works() {
  serve rdma_xserver -p $cm_port -c x
  carry 3 2 rdma_xclient -p $cm_port -c x -s "$server_address"
  wait "$server"
}

# Each of its connections asks once, and then sends and receives 20 datagrams. `OPTION...` is for
# the server.
udaddy_works() {
  serve udaddy -c 3 -C 20 -S 1000 "$@"
  carry 63 63 udaddy -c 3 -C 20 -S 1000 -s "$server_address"
  wait "$server"
}

# Two QPs receive what one sends to GROUP, with `OPTION...`.
mckey_works() {
  local command=(mckey -m "$1" -C 20 -S 1000)
  serve counted.sh stdbuf -oL "${command[@]}" -c 2
  eventually awk '/joined/ { n++ } END { exit n != 2 }' server.log
  carry 20 0 "${command[@]}" -s "${@:2}"
  wait "$server"
  expect_at_least "$(counter server rcvd_pkts)" 40
}

# Not -T async: its client takes the hang-up for an error if it comes right behind the last data.
rstream_works() {
  local options=(-p "$cm_port" -T verify -S 10000 -C 10 -I 2 "$@")
  serve rstream "${options[@]}"
  carry 60 60 rstream "${options[@]}" -s "$server_address"
  wait "$server"
  # It exits with 0 after a failed transfer, but then prints no result.
  grep '^custom ' client.log
  grep '^custom ' server.log
}

rcopy_works() {
  head -c 1000000 /dev/urandom >original
  serve rcopy -p $cm_port
  carry 245 4 rcopy original "$server_address:copy" -p $cm_port
  cmp original copy
}

cmtime_works() {
  serve cmtime -p $cm_port
  carry 100 50 cmtime -p $cm_port -c 50 -s "$server_address"
  # It exits with 0 whatever became of the connections.
  expect_status 1 grep -iE 'fail|error' client.log
  grep '^disconnect  *:' client.log
}

perftest_works() {
  local command=("$@" --rdma_cm --port "$cm_port" --CPU-freq --iters 100)
  serve "${command[@]}"
  carry 100 10 "${command[@]}" "$server_address"
  wait "$server"
}

# It agrees on the rdma_cm port over TCP.
qperf_works() {
  local port
  port=$(free_port)
  serve qperf --listen_port "$port"
  await_listener "$server" "$port"
  carry 20 20 qperf --listen_port "$port" "$server_address" -cm1 --time 1 "$1"
  grep -E '^ +(bw|latency) += +[0-9.]*[1-9]' client.log
}

# Not --verb=send: it allows no RNR retry, and so fails whenever its server is slow.
fio_works() {
  local job=(fio --name=job --ioengine=rdma --port="$cm_port" --bs=4k --size=400k --iodepth=4)
  serve "${job[@]}" --rw=read
  carry 100 10 "${job[@]}" --rw=write --hostname="$server_address" --verb="$1"
  wait "$server"
  grep 'io=400KiB' client.log
}

# Checks every program, each as `SETUP PROGRAM_works [ARG...]`.
check_cm_programs() {
  check_each_provider "$1" rping_works
  check_each_provider "$1" rping_works -q
  check_each_provider "$1" ucmatose_works
  check_each_provider "$1" ucmatose_works -m
  check_each_provider "$1" rdma_client_works
  # The stock provider has no XRC.
  provider=urxe check "$1" rdma_xclient_works
  check_each_provider "$1" udaddy_works
  check_each_provider "$1" mckey_works 239.47.91.1 -o
  check_each_provider "$1" rstream_works -T blocking
  check_each_provider "$1" rstream_works -T nonblocking
  check_each_provider "$1" rcopy_works
  check_each_provider "$1" cmtime_works
  check_each_provider "$1" perftest_works ib_write_bw -q 4
  check_each_provider "$1" perftest_works ib_read_lat
  check_each_provider "$1" perftest_works ib_send_bw
  check_each_provider "$1" qperf_works rc_bi_bw
  check_each_provider "$1" fio_works write
  check_each_provider "$1" fio_works read
}
