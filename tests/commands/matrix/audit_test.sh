#!/bin/bash
# urxe audit: its figures, and that the command runs as it would under urxe run.
# shellcheck disable=SC2016 # The commands' own variables.
source tests/harness/harness.sh

PATH+=:$stage/tests/commands/matrix:$stage/examples
export NESTED=$installation/bin/urxe

audit() { expect_status "$1" urxe audit --isolate --json report.json "${@:2}" >out.log 2>report.log; }

expect_json() { expect_equal "$(jq -cr "$1" report.json)" "$2"; }

figures() {
  audit 0 -- copy
  expect_equal "$(<out.log)" 'copied: hello'
  expect_json '[.version, .exit_status, .signal, .last_refusal]' '[1,0,null,null]'
  expect_json '.used | [.capabilities, .odp]' '[["rc","write","odp"],{"odp_rc":["write"]}]'
  expect_json '.used.limits | [.max_qp, .max_qp_wr, .max_cqe, .max_mr_size, .max_mtu, .max_srq]' \
    '[1,16,32,128,1024,null]'
  expect_json '.left_behind | [.cq, .qp, .xrc_domain]' '[1,0,0]'
  expect_json '.profiles[] | select(.name == "rxe-6.1") | [.capabilities, .odp]' '[["odp"],{}]'
  expect_json '.profiles[] | select(.name == "unordered-only").quirks' '["unordered-only"]'
}

# The profiles that audit finds enough must be those on which the command passes.
agrees_with_matrix() {
  audit 0 -- "$@"
  expect_status 1 urxe matrix --json matrix.json -- "$@" >matrix.log 2>&1
  expect_json '[.profiles[] | select(.enough).name]' \
    "$(jq -c '[.runs[] | select(.ok).name]' matrix.json)"
}

peaks_cover_nested_runs() {
  audit 0 -- sh -c 'copy && $NESTED run -- self_write'
  expect_json '.used.limits | [.max_qp, .max_cqe]' '[2,32]'
}

limit_that_is_too_low() {
  local port
  port=$(free_port)
  urxe audit --isolate --json report.json -- stdbuf -oL ibv_rc_pingpong -g 1 -p "$port" -r 40000 \
    >out.log 2>report.log &
  eventually grep -q 'local address' out.log
  kill $!
  expect_status 143 wait $!
  expect_json '[.signal, .used.limits.max_qp_wr, .left_behind.qp]' '["SIGTERM",40000,1]'
  expect_json '.profiles[] | select(.name == "connectx-5") | [.enough, .limits]' \
    '[false,{"max_qp_wr":32768}]'
  expect_match "$(<report.log)" 'connectx-5 +max_qp_wr is 32768'
}

what_is_refused_does_not_count() {
  audit 1 --without odp -- copy
  expect_json '.used.capabilities' '["rc"]'
  expect_match "$(<report.log)" $'Last refusal[^\n]*\n +urxe0: .*EOPNOTSUPP'
}

streams_and_status_are_the_commands() {
  echo typed | audit 42 -- sh -c 'cat; exit 42'
  expect_equal "$(<out.log)" typed
  expect_match "$(<report.log)" '^urxe audit: sh never opened the device'
  expect_json '[.exit_status, .opened_device, .used.limits]' '[42,false,{}]'
}

device_is_never_opened() {
  audit 1 -- true
  expect_json '[.exit_status, any(.profiles[]; .enough)]' '[0,false]'
}

refusal_before_the_clean_up_is_shown() {
  audit 1 -- stumble fail clean-up
  expect_match "$(<report.log)" 'Earlier refusal.*ibv_resize_cq.*Last refusal.*ibv_dealloc_pd'
  expect_json '.clue | test("ibv_resize_cq")' true
}

fault_shows_what_an_error_path_leaves_behind() {
  audit 1 --fault ibv_modify_qp=ENOMEM:nth=2 -- copy
  expect_match "$(jq -r .last_refusal report.json)" 'ibv_modify_qp refused \(ENOMEM\): --fault'
  expect_json '.left_behind | [.pd, .cq, .qp]' '[1,1,1]'
}

refused() {
  audit "$1" "${@:3}"
  expect_one_line report.log "$2"
  expect_equal "$(<out.log)" ''
}

check figures
check agrees_with_matrix copy
check agrees_with_matrix self_write
check peaks_cover_nested_runs
check limit_that_is_too_low
check what_is_refused_does_not_count
check streams_and_status_are_the_commands
check device_is_never_opened
check refusal_before_the_clean_up_is_shown
check fault_shows_what_an_error_path_leaves_behind
check refused 125 'nearest is ibv_create_cq' --fault ibv_creat_cq=ENOMEM -- echo ran
check refused 125 'nearest is ENOMEM' --fault ibv_create_cq=ENOMEN -- echo ran
check refused 125 'no error status' --fault completion=SUCCESS -- echo ran
check refused 125 'no aim' --fault ibv_reg_mr=EIO:nth=0 -- echo ran
check refused 125 'no outcome' --fault ibv_reg_mr -- echo ran
check refused 127 'not found' -- no-such-program
check refused 125 connectx-5 --profile conectx-5 -- echo ran
