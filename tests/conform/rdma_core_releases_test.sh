#!/bin/bash
# Usage: rdma_core_releases_test.sh UNDER_URXE URXE SOURCE BINARY...
#
# For each rdma-core in $URXE_TEST_RDMA_CORE (prefixes, separated by colons), and under both
# providers: builds SOURCE against that release's plain verbs.h and runs it, then runs each BINARY
# on that release's libibverbs.
set -euo pipefail

under_urxe=$1 urxe=$2 source=$3
shift 3
IFS=: read -ra prefixes <<<"${URXE_TEST_RDMA_CORE:?is not set; run tools/test --all}"
read -ra gtest <<<"$(pkg-config --cflags --libs gmock_main)"
scratch=$(mktemp -d -p "${TEST_TMPDIR:-/tmp}")
trap 'rm -rf "$scratch"' EXIT

# As one translation unit, GoogleTest's headers are parsed once.
printf '#include "%s"\n' tests/support/*.cc "$source" >"$scratch/all.cc"

status=0
for prefix in "${prefixes[@]}"; do
  "${CXX:-g++}" -std=c++20 -DURXE_TEST_PLAIN_VERBS -I. -isystem "$prefix/include" \
    "$scratch/all.cc" -o "$scratch/rebuilt_test" "${gtest[@]}" \
    "$prefix/lib/libibverbs.so" -Wl,-rpath-link,"$prefix/lib"

  for binary in "$scratch/rebuilt_test" "$@"; do
    if [[ $(LD_LIBRARY_PATH=$prefix/lib ldd "$binary") != *"$prefix/lib/libibverbs.so"* ]]; then
      echo "$binary does not load the libibverbs of $prefix" >&2
      exit 1
    fi
    for provider in urxe rxe; do
      echo "== ${binary##*/}, provider $provider, $prefix"
      LD_LIBRARY_PATH=$prefix/lib "$under_urxe" "$urxe" "$provider" -- "$binary" --gtest_brief=1 ||
        status=1
    done
  done
done
exit "$status"
