#!/bin/bash
# Later releases of rdma-core: the suite on their libraries, and a program built with their headers.
source tests/harness/harness.sh
source tests/device/conform/providers.sh

IFS=: read -ra prefixes <<<"${URXE_TEST_RDMA_CORE:?is not set; run tools/test --all}"

conforms_on() {
  local system
  system=$(loaded_release)
  export LD_LIBRARY_PATH=$1/lib
  expect_at_least "$(loaded_release)" $((system + 1))
  conforms
}

plain_verbs_suffice() {
  local gtest
  read -ra gtest <<<"$(pkg-config --cflags --libs gmock_main)"
  # As one translation unit, GoogleTest's headers are parsed once.
  printf '#include "%s"\n' "$stage"/tools/conform/harness/*.cc tests/device/conform/plain_verbs_test.cc |
    g++ -std=c++20 -DURXE_TEST_PLAIN_VERBS -I"$stage" -isystem "$1/include" -xc++ - -xnone \
      "${gtest[@]}" "$1/lib/libibverbs.so" -Wl,-rpath-link,"$1/lib"
  for provider in urxe rxe; do
    LD_LIBRARY_PATH=$1/lib urxe run --isolate --provider $provider -- ./a.out
  done
}

# The first is the oldest, which distributions_test has.
for prefix in "${prefixes[@]:1}"; do
  check_each_provider conforms_on "$prefix"
  provider=mlx5 check conforms_on "$prefix"
  check plain_verbs_suffice "$prefix"
done
