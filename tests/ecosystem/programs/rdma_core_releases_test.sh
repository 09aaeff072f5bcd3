#!/bin/bash
# Later releases of rdma-core, from conda-forge.
source tests/harness/harness.sh

: "${URXE_TEST_RDMA_CORE:?run this test through tools/test --all}"
declare -A prefixes=([56]=${URXE_TEST_RDMA_CORE%:*} [newest]=${URXE_TEST_RDMA_CORE#*:})

provider_binds() {
  local prefix
  prefix=$(realpath "${prefixes[$1]}")
  urxe run --isolate --provider "$provider" -- env LD_LIBRARY_PATH="$prefix/lib" self_write \
    >out.log 2>errors.log
  expect_match "$(<out.log)" "libibverbs: $prefix/"
  expect_match "$(<out.log)" "provider: .*/lib${provider}[^/]*$"
  expect_equal "$(<errors.log)" ''
}

devinfo() {
  urxe run --isolate --provider "$provider" -- "${prefixes[$1]}/bin/ibv_devinfo" -v \
    >out.log 2>errors.log
  expect_match "$(<out.log)" 'hca_id:.urxe0.*PORT_ACTIVE.*::ffff:127.0.0.1, RoCE v2'
  expect_equal "$(<errors.log)" ''
}

its_pingpong() { rc_pingpong=${prefixes[$1]}/bin/ibv_rc_pingpong pingpong -g 0 "${@:2}"; }

for release in 56 newest; do
  check_each_provider provider_binds $release
  check_each_provider devinfo $release
  check_each_provider its_pingpong $release -c
  check_each_provider its_pingpong $release -e
  check_each_provider its_pingpong $release -N
done
