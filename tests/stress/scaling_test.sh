#!/bin/bash
# What the benchmarks show that does not depend on the machine's speed.
source tests/harness/harness.sh

idle_qp_takes_under_4_kib() {
  local bytes
  bytes=$(urxe run --isolate --provider "$provider" -- \
    "$stage/tools/dev/benchmark/scaling" memory 10000 1)
  # libibverbs' own part of a QP is more than this.
  expect_at_least "${bytes%.*}" 100
  ((${bytes%.*} < 4096)) || fail "an idle QP takes $bytes bytes"
}

# A process gives the broker 20 s to answer.
sends_need_no_broker() {
  local port broker
  port=$(free_port)
  urxe run --port "$port" -- sleep infinity &
  eventually broker_of "$port"
  broker=$(broker_of "$port")
  # shellcheck disable=SC2064
  trap "kill -CONT $broker" EXIT
  timeout 19 urxe run --port "$port" --provider "$provider" --link "$1" -- \
    "$stage/tools/dev/benchmark/fan_out" 24 "kill -STOP $broker"
}

check_each_provider sends_need_no_broker udp
check_each_provider sends_need_no_broker shm
check_each_provider idle_qp_takes_under_4_kib
