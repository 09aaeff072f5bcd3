#!/bin/bash
# Choosing, changing and showing profiles, through the urxe command.
source tests/harness/harness.sh

# Prints FIELD of each device of `urxe run OPTION...`.
field() {
  urxe run --isolate "${@:2}" -- ibv_devinfo -v | awk -v name="$1:" '$1 == name { print $2 }' | xargs
}

every_built_in_opens() {
  local name names
  names=$(urxe profile list | cut -d' ' -f1)
  grep -x full <<<"$names"
  grep -x minimal <<<"$names"
  for name in $names; do
    expect_equal "$(field max_qp --profile "$name")" \
      "$(urxe profile show "$name" | awk '$1 == "max_qp" { print $3 }')"
  done
}

options_change_the_first_device() {
  printf 'version = 1\nextends = "e810"\n[limits]\nmax_sge = 3\n' >my:nic.toml
  expect_equal "$(field max_sge --profile my:nic.toml)" 3
  expect_equal "$(field max_sge --set max_sge=5 --add-device b:my:nic.toml --add-device c:efa)" '5 3 2'
  expect_equal "$(field max_srq --without uc,srq --without odp)" 0
  expect_equal "$(urxe profile show siw >siw.toml && field max_sge_rd --profile siw.toml)" 1
}

nested_run_is_the_same_device() {
  local inner=("$installation/bin/urxe" run)
  expect_match "$(urxe run --isolate --profile e810 -- "${inner[@]}" --set lid=9 -- ibv_devinfo)" \
    'vendor_part_id:\s+5522.*port_lid:\s+9'
  expect_match "$(urxe run --isolate --profile e810 -- "${inner[@]}" --profile full -- ibv_devinfo)" \
    'vendor_id:\s+0xffffff'
}

diff_has_only_the_differences() {
  expect_equal "$(urxe profile diff hns hns-6.1 | xargs)" \
    'hns hns-6.1 [quirks] no-writable-file-pins true false inline-ignored-in-wqe-size false true'
  expect_match "$(urxe profile diff connectx-3 e810)" $'max_srq +65472 +-\n'
}

# `urxe ARG...` must end with one line that matches CAUSE, and start nothing.
refused() {
  printf 'version = 1\n[limits]\nmax_sge = "many"\n' >bad.toml
  expect_status 125 urxe "${@:2}" >out.log 2>errors.log
  expect_one_line errors.log "$1"
  expect_equal "$(<out.log)" ''
}

check every_built_in_opens
check options_change_the_first_device
check nested_run_is_the_same_device
check diff_has_only_the_differences
check refused 'nearest is connectx-5$' run --profile ConnectX5 -- echo ran
check refused 'nearest is atomic-write$' run --without atomic_write -- echo ran
check refused 'nearest is max_sge$' run --set max_sg=4 -- echo ran
check refused 'KEY=VALUE' run --set max_sge -- echo ran
check refused 'from 1 to 1024' run --set max_sge=4x -- echo ran
check refused 'xrc needs srq' run --set xrc=true --without srq -- echo ran
check refused 'bad.toml:3: max_sge' run --profile bad.toml -- echo ran
check refused 'bad.toml:3: max_sge' run --add-device b:bad.toml -- echo ran
check refused 'bad.toml:3: max_sge' profile diff full bad.toml
check refused 'unknown command .*urxe profile --help' profile frobnicate
check refused 'urxe profile show --help' profile show
