#!/bin/bash
# The figure of the scaling benchmark that does not depend on the machine's speed.
source tests/harness/harness.sh

idle_qp_takes_under_4_kib() {
  local bytes
  bytes=$(urxe run --isolate --provider "$provider" -- \
    "$stage/tools/dev/benchmark/scaling" memory 10000 1)
  # libibverbs' own part of a QP is more than this.
  expect_at_least "${bytes%.*}" 100
  ((${bytes%.*} < 4096)) || fail "an idle QP takes $bytes bytes"
}

check_each_provider idle_qp_takes_under_4_kib
