#!/bin/bash
# Other releases of rdma-core, from conda-forge.
source tests/harness/harness.sh

: "${URXE_TEST_RDMA_CORE:?run this test through tools/test --all}"
IFS=: read -r oldest middle newest <<<"$URXE_TEST_RDMA_CORE"
declare -A prefixes=([28]=$oldest [56]=$middle [newest]=$newest)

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
  expect_match "$(<out.log)" 'hca_id:.urxe0.*PORT_ACTIVE.*(::ffff:127.0.0.1|ffff:7f00:0001)'
  expect_equal "$(<errors.log)" ''
}

its_pingpong() { rc_pingpong=${prefixes[$1]}/bin/ibv_rc_pingpong pingpong -g 0 "${@:2}"; }

its_ud_pingpong() { pingpong_of 1 "${prefixes[$1]}/bin/ibv_ud_pingpong" -g 0; }

for release in 28 56 newest; do
  check_each_provider its_ud_pingpong $release
  check_each_provider provider_binds $release
  check_each_provider devinfo $release
  check_each_provider its_pingpong $release -c
  check_each_provider its_pingpong $release -e
done
# The stock provider of 28 has no ibv_wr_*.
provider=urxe check its_pingpong 28 -N
check_each_provider its_pingpong 56 -N
check_each_provider its_pingpong newest -N
for release in 56 newest; do provider=mlx5 check provider_binds $release; done
