#!/bin/bash
# `urxe conform` as a program: its verdicts, reports, deviation files and refusals.
source tests/harness/harness.sh
source tests/commands/setup/recipes.sh

conform() { urxe run --isolate -- "$installation/bin/urxe" conform "$@" >out.log 2>errors.log; }

rigged() { urxe run --isolate -- "$stage/tests/device/conform/rigged" conform "$@" >out.log 2>errors.log; }

xpath() { xmllint --xpath "$1" report.xml; }

known() { printf 'version = 1\n[[deviation]]\ncases = ["%s"]\nreason = "Why."\n%s' "$@" >known.toml; }

each_case_states_a_rule_and_a_source() {
  urxe conform --list >cases.log
  expect_equal "$(awk -F '\t' 'NF != 3 || $2 == "" || $3 == ""' cases.log)" ''
  expect_equal "$(cut -f 1 cases.log | sort | uniq -d)" ''
  expect_at_least "$(cut -f 2 cases.log | sort -u | wc -l)" 300
}

uses_only_the_two_libraries() {
  ldd "$installation/lib/urxe/urxe-conform" >libraries.log
  expect_match "$(<libraries.log)" 'libibverbs.*librdmacm|librdmacm.*libibverbs'
  expect_status 1 grep 'liburxe' libraries.log
}

a_crash_or_a_hang_costs_one_case() {
  expect_status 1 rigged --timeout 5 --junit report.xml
  grep -A 3 '^CRASHED .*Crashes' out.log | grep SIGSEGV
  grep -A 3 '^CRASHED .*Exits' out.log | grep 'status 0'
  grep -A 3 '^HUNG .*Hangs' out.log | grep 'after 5 s'
  expect_equal "$(grep -c '^FAILED ' out.log)" 3
  grep -E '^rigged-cases +1 +6 +0 +1$' out.log
  expect_status 1 grep $'\x1b' out.log
  expect_equal "$(xpath 'count(//testcase)') $(xpath 'count(//failure)')" '8 6'
  expect_match "$(xpath 'string(//testcase[@name="Fails"]/failure/@message)')" '<nothing> & '
  expect_equal "$(xpath 'string(//skipped/@message)')" 'the child says so'
}

a_known_failure_is_no_failure() {
  known '*.Crashes'
  rigged --filter '*.Crashes' --deviations known.toml --junit report.xml
  grep '0 passed, 0 failed, 1 known to fail' out.log
  expect_equal "$(xpath 'string(//skipped/@message)')" 'known deviation: Why.'
}

a_known_failure_must_still_fail() {
  known '*.Passes'
  expect_status 1 rigged --filter '*.Passes' --deviations known.toml
  expect_match "$(<out.log)" 'PASSED UNEXPECTEDLY.*known.toml:2'
  known '*.Passes' 'intermittent = true'
  rigged --filter '*.Passes' --deviations known.toml
}

a_file_from_windows_reads_the_same() {
  known '*.Crashes'
  sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' known.toml
  rigged --filter '*.Crashes' --deviations known.toml
}

documented_file_opens() {
  recipe conformance 'Known deviations' >known.toml
  urxe run --isolate --profile e810 -- "$installation/bin/urxe" conform \
    --filter 'objects.Port.*' --deviations known.toml >out.log
  grep ' 0 failed, 1 known to fail' out.log
}

installed_files_open() {
  local file
  for file in "$installation"/share/urxe/deviations/*; do
    urxe conform --list --deviations "$file" >/dev/null
  done
}

bad_file() {
  printf '%b' "$1" >known.toml
  expect_status 125 conform --deviations known.toml
  expect_one_line errors.log "$2"
}

refuses() {
  expect_status 125 conform "${@:2}"
  expect_one_line errors.log "$1"
}

all_skipped_is_no_pass() {
  expect_status 1 urxe run --isolate --without windows -- \
    "$installation/bin/urxe" conform --filter 'windows.*' >out.log 2>errors.log
  expect_one_line errors.log 'none passed'
}

a_filter_does_not_hide_a_broken_capability() {
  expect_status 1 urxe run --isolate --without atomics --set claimed=atomics -- \
    "$installation/bin/urxe" conform --filter 'access.*' >out.log
  expect_match "$(<out.log)" 'FAILED capabilities.WorksOrIsRefused.Atomics'
}

follows_low_limits() {
  urxe run --isolate --set max_qp_rd_atom=2 --set max_qp_wr=40 -- \
    "$installation/bin/urxe" conform --filter 'objects.*' --filter 'states.Query.*'
}

checks_the_chosen_device() {
  urxe run --isolate --add-device second:efa -- \
    "$installation/bin/urxe" conform --device second --filter 'unreliable.*' >out.log
  expect_match "$(<out.log)" '^Checking second .*the device lacks UC'
}

says_how_to_get_a_device() {
  expect_status 125 urxe conform 2>errors.log
  expect_one_line errors.log 'no RDMA device.*urxe run -- urxe conform'
}

check each_case_states_a_rule_and_a_source
check uses_only_the_two_libraries
check a_crash_or_a_hang_costs_one_case
check a_known_failure_is_no_failure
check a_known_failure_must_still_fail
check a_file_from_windows_reads_the_same
check documented_file_opens
check installed_files_open
check bad_file '' 'version'
check bad_file 'version = 2' 'version'
check bad_file 'version = 1\n[deviation]' 'known.toml:2: .*begin each entry'
check bad_file 'version = 1\n[[deviation]]\ncases = ["flush.*"]' 'known.toml:2: no reason'
check bad_file 'version = 1\n[[deviation]]\ncases = ["nosuch"]' 'known.toml:3: no case matches'
check bad_file 'version = 1\n[[deviation]]\ncases = "flush.*"' 'known.toml:3: cases takes a list'
check refuses 'cannot read .*nosuch' --deviations nosuch
check refuses 'no case matches "nosuch"' --filter nosuch
check refuses 'no case matches "flush"; try "\*flush\*"' --filter flush
check refuses 'no RDMA device "nosuch"; choose from urxe0' --device nosuch
check refuses '/nowhere/report.xml' --junit /nowhere/report.xml
check refuses 'would overwrite' --deviations known.toml --junit ./known.toml
check refuses 'more than 0 seconds' --timeout 0
check all_skipped_is_no_pass
check a_filter_does_not_hide_a_broken_capability
check follows_low_limits
check checks_the_chosen_device
[[ -d /sys/class/infiniband ]] || check says_how_to_get_a_device
