#!/bin/bash
# Checking tools report the program's bugs, and nothing else.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh
source tests/ecosystem/rpma/cases.sh

# TOOL must report BUG in words that match REGEX.
finds() {
  expect_status $reported suspect "$1" "$2"
  expect_match "$(<suspect.log)" "$3"
}

pingpong_is_clean() {
  under "$1" ibv_rc_pingpong
  pair 10 "${command[@]}" -g 0 -n 10 -e
}

rping_under() {
  local rping=(valgrind --quiet "$@" rping -a 127.0.0.1 -C 3 -V)
  use_own_fabric
  serve "${rping[@]}" -s
  carry 15 15 "${rping[@]}" -c
  wait "$server"
}

# It has races of its own, and so has librdmacm.
rping_has_no_race_of_ours() {
  rping_under "--tool=$1"
  grep -h -A2 -E 'Possible data race|This conflicts|Conflicting' server.log client.log >races.log ||
    true
  expect_status 1 grep urxe races.log
}

# It leaves threads running, whose storage is "possibly lost".
rping_loses_nothing() {
  rping_under --leak-check=full --errors-for-leak-kinds=definite --error-exitcode=$reported
}

for tool in "${tools[@]}"; do check_each_provider suspect "$tool"; done
for tool in memcheck helgrind drd; do check pingpong_is_clean $tool; done
for tool in helgrind drd; do check rping_has_no_race_of_ours $tool; done
check rping_loses_nothing

check finds memcheck uninitialised 'depends on uninitialised value.*Commit'
check finds memcheck leak 'definitely lost.*ibv_reg_mr'
check finds memcheck freed "Invalid read.*free'd"
check finds helgrind race 'Possible data race.*unguarded'
check finds drd race 'Conflicting.*Commit'
check finds asan freed heap-use-after-free
check finds tsan race 'data race.*unguarded'
