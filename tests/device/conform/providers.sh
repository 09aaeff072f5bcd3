# shellcheck shell=bash disable=SC2154
# The suite on the provider's default profile, with the libibverbs that the library path leads to. Follows harness.sh.

# The library's file is named libibverbs.so.1.ABI.RELEASE.PATCH.
loaded_release() {
  ldd "$installation/lib/urxe/urxe-conform" | awk '$1 == "libibverbs.so.1" { print $3 }' |
    xargs realpath | awk -F . '{ print $(NF - 1) }'
}

conform() {
  urxe run --isolate --provider "$provider" --link "${link:-udp}" -- "$installation/bin/urxe" conform "$@" >out.log
}

conforms() {
  if [[ $provider == urxe ]]; then
    conform
    expect_match "$(<out.log)" '[0-9]{3,} passed, 0 failed, 0 known to fail, 0 skipped'
    return
  fi
  if [[ $provider == mlx5 ]]; then
    local files=$stage/tests/device/conform/deviations
    conform --deviations "$files/connectx-6.toml" --deviations "$files/mlx5-provider.toml"
    expect_match "$(<out.log)" '[0-9]{3,} passed, 0 failed'
    return
  fi
  local stem=$stage/tests/device/conform/deviations/stock-provider release mended
  local known=(--deviations "$stem.toml")
  release=$(loaded_release)
  for mended in 45 55 64; do
    ((release >= mended)) || known+=(--deviations "$stem-before-$mended.toml")
  done
  conform "${known[@]}"
}
