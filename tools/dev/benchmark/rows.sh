# shellcheck shell=bash
# What tools/bench measures. Each function calls `ACTION LINKS NAME UNIT BASELINES COMMAND...` for
# its rows. COMMAND is one of measures.sh, and runs once for each of LINKS. BASELINES are the names
# of earlier rows, separated by semicolons.

both='udp shm'
sizes=(16 256 4096 65536 1048576)

rows() {
  local stream='bare UDP' ucx_stream='UCX over TCP' ping='bare UDP ping-pong'
  local ucx_ping='UCX ping-pong' ucx_rate='UCX, 8-byte puts' write='WRITE' send='SEND, 2 bytes' verb
  "$1" udp "$stream" GB/s '' program bare_udp bandwidth 1
  "$1" udp "$ucx_stream" GB/s '' ucx_bandwidth 65536 15000
  "$1" udp 'UCX over shared memory' GB/s '' in_memory ucx_bandwidth 65536 30000
  for verb in WRITE READ SEND; do
    "$1" "$both" $verb GB/s "$stream;$ucx_stream;UCX over shared memory" bandwidth "ib_${verb,,}_bw" 65536 20000
    "$1" "$both" "$verb, MTU 1024" GB/s $verb bandwidth "ib_${verb,,}_bw" 65536 15000 --mtu 1024
  done
  "$1" "$both" 'WRITE, 64 MiB' GB/s $write bandwidth ib_write_bw 67108864 20
  "$1" "$both" 'WRITE, 1,000 QPs' GB/s "$write;WRITE, 64 MiB" bandwidth ib_write_bw 65536 20 --qp 1000 --tx-depth 4
  "$1" "$both" 'WRITE, 1% loss' GB/s $write lossy bandwidth ib_write_bw 65536 6000 --qp-timeout 8
  "$1" "$both" 'WRITE, rxe provider' GB/s $write stock bandwidth ib_write_bw 65536 10000
  "$1" "$both" 'WRITE, mlx5 provider' GB/s $write mlx5 bandwidth ib_write_bw 65536 20000
  "$1" "$both" 'WRITE, one CPU' GB/s $write one_cpu bandwidth ib_write_bw 65536 10000
  "$1" "$both" 'WRITE, checked' GB/s $write checked bandwidth ib_write_bw 65536 20000
  "$1" udp memcpy GB/s '' program copy
  "$1" "$both" 'WRITE, 1 GiB' GB/s "$write;memcpy" bandwidth ib_write_bw 1073741824 5
  "$1" udp "$ucx_rate" M/s '' ucx_rate
  "$1" "$both" 'WRITE, 8 bytes' M/s "$ucx_rate" rate ib_write_bw 8 960000 --post_list 32
  "$1" "$both" '1 thread' M/s '' isolated threads rate 1
  "$1" "$both" '2 threads' M/s '1 thread' isolated threads rate 2
  "$1" "$both" '16 threads' M/s '2 threads' isolated threads rate 16
  "$1" "$both" 'the slowest of 16 threads' 'of the mean' '' isolated threads slowest 16

  "$1" udp "$ping" µs '' program bare_udp latency 0.5
  "$1" udp "$ucx_ping" µs '' ucx_latency 2 30000
  "$1" udp "$ucx_ping in memory" µs '' in_memory ucx_latency 2 300000
  "$1" "$both" "$send" µs "$ping;$ucx_ping;$ucx_ping in memory" latency ib_send_lat 2 30000
  "$1" udp 'eventfd ping-pong' µs '' program wake_up
  "$1" "$both" 'SEND, by events' µs "$send;eventfd ping-pong" latency ib_send_lat 2 3000 --events
  "$1" "$both" 'SEND, rxe provider' µs "$send" stock latency ib_send_lat 2 10000
  "$1" "$both" 'SEND, mlx5 provider' µs "$send" mlx5 latency ib_send_lat 2 30000
  "$1" "$both" 'SEND, one CPU' µs "$send" one_cpu latency ib_send_lat 2 3000
  "$1" "$both" 'SEND, checked' µs "$send" checked latency ib_send_lat 2 30000
  "$1" "$both" 'WRITE, 2 bytes' µs "$send" latency ib_write_lat 2 1000
  "$1" "$both" 'READ, round trip' µs "$send" latency ib_read_lat 2 10000
  "$1" "$both" 'ATOMIC_WRITE, round trip' µs "$send" isolated round_trips atomic-write
  "$1" "$both" 'FLUSH, round trip' µs "$send" isolated round_trips flush

  "$1" udp ibv_devinfo ms '' start_up
  "$1" udp 'connections, one at a time' 1000/s '' connections 1
  "$1" udp 'connections, 16 at a time' 1000/s '' connections 16
  "$1" udp 'a connection, of 1,000 at once' µs '' isolated connections burst 1000
  "$1" udp 'a connection, of 10,000 at once' µs 'a connection, of 1,000 at once' isolated connections burst 10000
  few_and_many "$1" 'a QP' qp
  few_and_many "$1" 'an unpolled QP' unpolled
  few_and_many "$1" 'a CQ with an event' evented
  few_and_many "$1" 'an MR' mr
  few_and_many "$1" 'a PD' pd
  few_and_many "$1" 'a CQ' cq
  few_and_many "$1" 'an SRQ' srq
  few_and_many "$1" 'an AH' ah
  few_and_many "$1" 'an MW' mw
  few_and_many "$1" 'random keys' key
  "$1" udp 'a UD send, to 8 peers' µs '' isolated fan_out 8
  "$1" udp 'a UD send, to 1,000 peers' µs 'a UD send, to 8 peers' isolated fan_out 1000
  "$1" udp 'an idle QP' bytes '' isolated scaling memory 10000 1
}

# The two rows of a measurement of `scaling`: ACTION NAME MEASUREMENT.
few_and_many() {
  "$1" udp "$2, among few" µs '' isolated scaling "$3" 1000 10000
  "$1" udp "$2, among many" µs "$2, among few" isolated scaling "$3" 10000 100000
}

guest_rows() {
  local stream="guest: Linux's WRITE" ping="guest: Linux's SEND"
  "$1" udp "$stream" MB/s '' thousands linux bandwidth ib_write_bw 65536 300
  "$1" "$both" 'guest: WRITE' MB/s "$stream" thousands bandwidth ib_write_bw 65536 300
  "$1" udp "$ping" µs '' linux latency ib_send_lat 2 300
  "$1" "$both" 'guest: SEND' µs "$ping" latency ib_send_lat 2 300
}

size_rows() {
  local size many few
  for size in "${sizes[@]}"; do
    many=$((500000000 / (size + 4000))) few=$((100000000 / (size + 10000)))
    "$1" udp "UCX bandwidth $size" GB/s '' ucx_bandwidth "$size" $many
    "$1" "$both" "bandwidth $size" GB/s '' bandwidth ib_write_bw "$size" $many
    "$1" udp "UCX latency $size" µs '' ucx_latency "$size" $few
    "$1" "$both" "latency $size" µs '' latency ib_send_lat "$size" $few
  done
}
