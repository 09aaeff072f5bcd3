#!/bin/bash
# urxe matrix, with commands that behave well and badly.
# shellcheck disable=SC2016 # The commands' own variables.
source tests/harness/harness.sh

PATH+=:$stage/tests/commands/matrix:$stage/examples # For copy, which needs ODP.
export NESTED=$installation/bin/urxe
open='ibv_devinfo >/dev/null'

# `urxe matrix ARG...` must end with STATUS.
matrix() {
  expect_status "$1" urxe matrix --json report.json --junit report.xml "${@:2}" \
    >table.log 2>progress.log
}

# The same for a shell script, on one device, which is opened first.
script_once() { matrix "$1" --profile full "${@:3}" -- bash -c "$open; $2"; }

expect_json() { expect_equal "$(jq -cr "$1" report.json)" "$2"; }

expect_xml() { expect_equal "$(xmllint --xpath "$1" report.xml)" "$2"; }

every_built_in_profile() {
  matrix 0 -- ibv_devinfo
  expect_json '[.version, .ok, .command]' '[1,true,["ibv_devinfo"]]'
  expect_json '.runs[].name' "$(urxe profile list | cut -d' ' -f1)"
  expect_json '[.runs[] | [.result, .opened_device]] | unique' '[["passed",true]]'
  expect_match "$(<urxe-matrix/connectx-5.log)" 'vendor_id:\s+0x02c9'
  expect_match "$(<urxe-matrix/full.log)" 'vendor_id:\s+0xffffff'
  expect_equal "$(grep -c '^\[.*: passed$' progress.log)" "$(jq '.runs | length' report.json)"
}

without_each_capability() {
  matrix 1 --without-each -- copy
  expect_json '[.runs[] | select(.ok | not).name]' '["without-rc","without-write","without-odp"]'
  expect_match "$(<table.log)" $'without-odp +failed [^\n]*exit status 1\n +urxe0: .*EOPNOTSUPP'
  expect_xml 'string(//testsuite/@failures)' 3
  expect_xml 'contains(//testcase[@name="without-odp"]/failure/@message, "paging")' true
  expect_xml 'normalize-space(//testcase[@name="without-odp"]/system-out)' 'copy: ibv_reg_mr failed'
}

without_each_skips_what_is_absent() {
  matrix 0 --without-each --profile connectx-5 -- ibv_devinfo
  expect_json '[.runs[].name | select(test("^without-(odp|flush)$"))]' '["without-odp"]'
}

options_apply_to_every_run() {
  matrix 1 --profile full --profile connectx-6 --without odp --name mlx5_0 -- copy
  expect_json '[.runs[].last_refusal | test("^mlx5_0: .*paging")]' '[true,true]'
}

expected_failures() {
  matrix 0 --profile full --profile rxe-6.1 --expect-failure 'rxe-6.1,efa=no ODP, yet' -- copy
  expect_json '.runs[1] | [.result, .ok, .reason]' '["failed",true,"no ODP, yet"]'
  expect_xml 'concat(count(//failure), count(//skipped))' 01
}

old_report_does_not_outlive_a_bad_profile() {
  matrix 0 --profile full -- ibv_devinfo
  matrix 125 --profile ful -- true
  [[ ! -s report.json ]]
}

orphan_of_an_earlier_child_is_spared() {
  bash -c '(until [ -e go ]; do sleep 0.02; done; sleep 60 & echo $! >orphan) &
    exec urxe matrix --profile full -- sh -c "ibv_devinfo; touch go; while [ -e /proc/$! ] || [ ! -s orphan ]; do sleep 0.02; done"' \
    >table.log 2>&1
  expect_status 1 has_ended "$(<orphan)"
}

unexpected_pass() {
  matrix 1 --profile full --expect-failure full -- copy
  expect_match "$(<table.log)" 'full +passed .*UNEXPECTED.*1 unexpected pass'
  expect_xml 'string(//failure/@type)' passed
}

# SCRIPT must end as [RESULT, EXIT_STATUS, SIGNAL].
ends() {
  ulimit -c 0
  script_once 1 "$1"
  expect_json '.runs[0] | [.result, .exit_status, .signal]' "$2"
}

each_run_has_its_own_fabric() {
  urxe run --isolate -- sh -c 'echo $URXE_PORT >outer
    $NESTED matrix --profile full -- sh -c "ibv_devinfo >/dev/null; printenv URXE_PORT"' >table.log
  expect_match "$(<urxe-matrix/full.log)" '^[0-9]+$'
  [[ $(<urxe-matrix/full.log) != "$(<outer)" ]]
}

nested_runs_take_the_profile_and_are_watched() {
  matrix 1 --profile full --profile rxe-6.2 -- sh -c '$NESTED run -- copy'
  expect_json '[.runs[] | [.result, .opened_device]]' '[["passed",true],["failed",true]]'
  expect_json '.runs[1].last_refusal | test("EOPNOTSUPP")' true
}

refusals_of_all_runs_are_compared() {
  script_once 1 'for name in a c b; do $NESTED run --name $name --without odp -- copy; done'
  expect_json '.runs[0] | .clue[:2] + .last_refusal[:2]' a:b:
}

# SCRIPT must get a clue that matches CLUE, and a last refusal that matches LAST.
clue_is() {
  script_once 1 "$3" --without odp
  expect_match "$(sed -n 3p table.log)" "^ +urxe0: $1"
  expect_match "$(jq -r '.runs[0].last_refusal' report.json)" "$2"
}

device_is_never_opened() {
  matrix 1 --profile full --profile efa --expect-failure efa -- "$@"
  expect_json '[.ok, (.runs[] | .result, .ok)]' '[false,"failed",false,"failed",false]'
  expect_match "$(<table.log)" 'never opened the device.*2 unexpected failures\.'
  expect_xml 'count(//failure)' 2
}

device_is_only_queried() {
  script_once 0 true
  expect_match "$(<table.log)" 'passed .*only queried the device'
  script_once 0 copy
  expect_status 1 grep queried table.log
}

hang_that_ignores_sigterm() {
  script_once 1 'trap "" TERM; echo $$; exec sleep 100' --timeout 1
  expect_json '.runs[0] | [.result, .exit_status, .signal]' '["hung",null,null]'
  has_ended "$(<urxe-matrix/full.log)"
}

leftovers_are_ended_and_runs_cleaned_up() {
  script_once 0 'setsid sleep 100 & echo $! $URXE_RUN $URXE_PORT; $NESTED run -- true'
  local process directory port
  read -r process directory port <urxe-matrix/full.log
  has_ended "$process"
  expect_json '.runs[0].processes_left' 1
  eventually test ! -e "$directory"
  eventually port_is_free "$port"
}

earlier_children_are_spared() {
  urxe run --isolate -- sh -c 'sleep 100 & echo $! >earlier
    exec $NESTED matrix --profile full -- ibv_devinfo' >table.log
  expect_status 1 has_ended "$(<earlier)"
}

stdin_is_empty() {
  echo typed | script_once 0 cat
  expect_equal "$(<urxe-matrix/full.log)" ''
}

flood_keeps_both_ends() {
  script_once 0 'echo first; head -c 100M /dev/zero; echo; echo last'
  local log=urxe-matrix/full.log
  expect_equal "$(head -n 1 $log) $(tail -n 1 $log)" 'first last'
  expect_equal "$(grep -a '^\[urxe' $log)" "[urxe: $((84 * 2 ** 20 + 12)) bytes left out]"
  expect_json '.runs[0].output | endswith("\\x00\nlast\n")' true
}

long_output_is_kept_whole() {
  script_once 0 'seq 2000000'
  seq 2000000 | cmp - urxe-matrix/full.log
}

names_and_output_stay_text() {
  local name=$'<a>&"\e\xff,=.toml' bytes='é]]></x>&\0\033[1m\xc3(\xed\xa0\x80\xef\xbf\xbf\xc0\xaf😀'
  local text='é]]></x>&\x00\x1b[1m\xc3(\xed\xa0\x80\xef\xbf\xbf\xc0\xaf😀'
  echo 'version = 1' >"$name"
  matrix 0 --profile "$name" --expect-failure "$name="$'\xfe' -- \
    bash -c "$open"'; printf "$0"; false' "$bytes"
  expect_json '.runs[0] | .name, .reason, .output' $'<a>&"\\x1b\\xff,=.toml\n\\xfe\n'"$text"
  expect_xml 'string(//testcase/@name)' '<a>&"\x1b\xff,=.toml'
  expect_xml 'string(//system-out)' "$text"
  printf %b "$bytes" | cmp - "$(jq -r '.runs[0].log' report.json)"
}

files_of_one_name_keep_their_own_logs() {
  echo 'version = 1' >full.toml
  matrix 0 --profile full --profile full.toml --logs kept/here -- ibv_devinfo
  expect_json '[.runs[].log]' '["kept/here/full.log","kept/here/full-2.log"]'
}

interrupted() {
  env --default-signal=INT urxe matrix --json report.json --profile full --profile efa \
    -- sh -c 'echo $$; exec sleep 100' >table.log 2>&1 &
  eventually test -s urxe-matrix/full.log
  kill -INT $!
  expect_status 130 wait $!
  has_ended "$(<urxe-matrix/full.log)"
  expect_json '[.ok, .runs[].result]' '[false,"unfinished","unfinished"]'
}

progress_on_a_terminal_leaves_no_lines() {
  TERM=xterm script -qec "urxe matrix --profile full -- sh -c '$open; sleep 0.1'" /dev/null \
    >terminal.log
  expect_match "$(head -n 1 terminal.log)" $'\\[1/1\\] full: 0 s.*\r\e\\[KRUN '
}

# `urxe matrix ARG...` must end with STATUS and one line that matches CAUSE, and start nothing.
refused() {
  expect_status "$1" urxe matrix "${@:3}" >out.log 2>errors.log
  expect_one_line errors.log "$2"
  expect_equal "$(<out.log)" ''
  [[ ! -e ran ]]
}

check every_built_in_profile
check without_each_capability
check without_each_skips_what_is_absent
check options_apply_to_every_run
check expected_failures
check unexpected_pass
check ends 'exit 3' '["failed",3,null]'
check ends 'exit 125' '["failed",125,null]'
check ends 'no-such-program' '["failed",127,null]'
check ends 'exit 143' '["failed",143,null]'
check ends 'kill -SEGV $$' '["crashed",null,"SIGSEGV"]'
check ends 'sh -c "kill -ABRT \$\$"; exit' '["crashed",134,"SIGABRT"]'
check ends 'kill 0' '["crashed",null,"SIGTERM"]'
check each_run_has_its_own_fabric
check nested_runs_take_the_profile_and_are_watched
check refusals_of_all_runs_are_compared
check clue_is 'ibv_resize_cq refused' ibv_dealloc_pd 'stumble fail clean-up'
check clue_is 'ibv_resize_cq refused' ibv_dealloc_pd 'stumble probe create fail clean-up'
check clue_is 'ibv_resize_cq refused' ibv_dealloc_pd 'stumble overrun fail clean-up'
check clue_is 'ibv_resize_cq refused' ibv_reg_mr 'stumble fail; stumble probe create'
check clue_is 'ibv_resize_cq refused' ibv_dealloc_pd 'stumble fail; stumble create clean-up'
check clue_is 'ibv_resize_cq refused' ibv_reg_mr 'stumble probe pass; stumble fail || ! stumble probe pass'
check clue_is 'ibv_resize_cq refused.*went on' ibv_resize_cq 'stumble probe create fail create'
check device_is_never_opened true
check device_is_never_opened false
check device_is_never_opened ibv_devices
check device_is_never_opened sh -c 'env -i URXE_RUN= ibv_devinfo || echo skipped'
check device_is_only_queried
check hang_that_ignores_sigterm
check leftovers_are_ended_and_runs_cleaned_up
check earlier_children_are_spared
check orphan_of_an_earlier_child_is_spared
check old_report_does_not_outlive_a_bad_profile
check stdin_is_empty
check flood_keeps_both_ends
check long_output_is_kept_whole
check names_and_output_stay_text
check files_of_one_name_keep_their_own_logs
check interrupted
check progress_on_a_terminal_leaves_no_lines
check refused 127 'not found' -- no-such-program
check refused 125 'connectx-5' --profile full --profile conectx-5 -- touch ran
check refused 125 'without-srq' --expect-failure without-sqr -- touch ran
check refused 125 'one profile' --without-each --profile full --profile efa -- touch ran
check refused 125 'timeout' --timeout 0 -- touch ran
check refused 125 'cannot write' --junit /dev/null/report.xml -- touch ran
check refused 125 'cannot write' --logs /dev/null/logs -- touch ran
check refused 125 'no-such-if' --netdev no-such-if -- touch ran
check refused 125 'urxe matrix -- touch' touch ran
