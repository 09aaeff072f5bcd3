#!/bin/bash
# `urxe profile import` with the real ibv_devinfo.
source tests/harness/harness.sh

list() { urxe run --isolate "$@" -- ibv_devinfo -v | grep -v _guid; }

lists_the_same_again() {
  list "$@" >first.txt
  urxe profile import first.txt >imported.toml
  list --profile ./imported.toml >second.txt
  diff first.txt second.txt
}

# The listing must be enough, without a built-in profile that knows the answer.
lists_the_same_without_its_model() {
  list --profile "$1" >first.txt
  urxe profile import --like "$2" - <first.txt >imported.toml
  list --profile ./imported.toml >second.txt
  diff first.txt second.txt
}

the_device_obeys_the_listing() {
  list --set max_qp_wr=8 | urxe profile import - >imported.toml 2>notes.log
  expect_match "$(<notes.log)" 'inline size'
  expect_status 1 urxe run --isolate --explain --profile ./imported.toml -- \
    ibv_rc_pingpong --gid-idx 0 --rx-depth 9 2>refusal.log
  expect_match "$(<refusal.log)" "max_recv_wr.* 9.* 8"
}

chooses_a_device() {
  list --add-device second0:e810 | urxe profile import --device second0 - >imported.toml
  grep -x 'max_sge = 6' imported.toml
}

refuses() {
  expect_status 125 urxe profile import "$1" >out.log 2>error.log
  expect_one_line error.log "$2"
  expect_equal "$(<out.log)" ""
}

for name in $(urxe profile list | grep -oP '^[a-z]\S*'); do
  check lists_the_same_again --profile "$name"
done
check lists_the_same_again --without srq,atomics,flush-global --set max_sge=3
check lists_the_same_again --set atomic_glob=true --set hca_core_clock=78125 --set link_mtu=2200 \
  --set active_speed=64 --set active_width=16 --set max_pkeys=96 --set pkey_tbl_len=48
check lists_the_same_without_its_model connectx-6 minimal
check lists_the_same_without_its_model e810 full
check lists_the_same_without_its_model rxe-odp efa
check the_device_obeys_the_listing
check chooses_a_device
check refuses /dev/zero 'over 1 MiB'
check refuses /dev/null 'found no device'
check refuses /bin/sh 'found no device|over 1 MiB'
check refuses missing.txt 'No such file'
check refuses / 'Is a directory'
