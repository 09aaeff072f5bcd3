# shellcheck shell=bash
# Reading what `urxe doctor` prints. Follows harness.sh.

# `COMMAND...` must give SUBJECT the VERDICT, with a FACT and a REMEDY that match, and end as befits.
finds() {
  local verdict=$1 subject=$2 fact=$3 remedy=$4 status=0 any=$'[^\n]*' newline=$'\n'
  [[ $verdict != FAILED ]] || status=1
  expect_status $status "${@:5}" >doctor.log
  expect_match "$(<doctor.log)" "$verdict +$subject +$any$fact$any$newline +remedy: $any$remedy"
}
