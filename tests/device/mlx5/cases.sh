# shellcheck shell=bash disable=SC2034
# What the tests on Debian 12 and on Debian 13 share. Follows tests/device/profiles/cases.sh.
source tests/ecosystem/programs/perftest.sh

provider=mlx5

# Runs `COMMAND...` with both sides on PROFILE, which may be followed by options.
on_card() {
  use_devices "--profile $1"
  "${@:2}"
}

check_pingpongs() {
  local options
  for options in '' --events --new_send --dm --odp '--odp --iodp --prefetch'; do
    # shellcheck disable=SC2086 # Several options.
    check on_card connectx-5 pingpong -g 1 -c $options
  done
  check on_card connectx-5 pingpong -g 1 --ts
  check on_card connectx-6-ib pingpong -c
  check on_card connectx-6 pingpong_of 1 ibv_ud_pingpong -s 2048 -g 1 -c
  check on_card connectx-6-ib pingpong_of 1 ibv_ud_pingpong -s 2048 -c --events
  check on_card connectx-6 pingpong_of 4 ibv_uc_pingpong -s 4096 -m 1024 -g 1 -c
  check on_card connectx-6 pingpong_of 4 ibv_srq_pingpong -s 4096 -m 1024 -g 1 -c
}

check_perftest() {
  local verb
  for verb in write read send; do
    check on_card connectx-6 perftest ib_${verb}_bw 65536 200 -q 4
    check on_card connectx-6-ib perftest ib_${verb}_lat 2 100
  done
  check on_card connectx-6 perftest ib_send_lat 2 1000 --events
  check on_card connectx-6 perftest ib_atomic_bw 8 200
  check on_card connectx-6 perftest ib_send_bw 4096 400 -c UD
  check on_card connectx-6 perftest ib_send_bw 65536 100 --use-srq -q 4
}
