#!/bin/bash
# The man page and the completion, against what `--help` says.
source tests/harness/harness.sh

page=$installation/share/man/man1/urxe.1

# Prints `urxe WORD...` and every command below it, one to a line.
commands() {
  local inner
  echo "$*"
  for inner in $("$@" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z][^ ]*\).*/\1/p'); do
    commands "$@" "$inner"
  done
}

options_of() { "$@" --help | sed -n 's/^  \(--[a-z-]*\).*/\1/p'; }

# Prints what is offered for the last of `WORD...`.
offers() {
  local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
  # shellcheck disable=SC1091
  source "$installation/share/bash-completion/completions/urxe"
  _urxe
  echo "${COMPREPLY[*]}"
}

page_is_clean() {
  groff -man -ww -z "$page" 2>errors.log
  expect_equal "$(<errors.log)" ''
  expect_status 1 grep '@[A-Z]*@' "$page"
  expect_match "$(urxe --version)" '^urxe [0-9]+\.[0-9]+\.[0-9]+$'
  grep -F "\"$(urxe --version)\"" "$page"
}

page_has_every_command_and_option() {
  local words option
  groff -man -Tascii -P-cbou -rLL=500n "$page" >page.log
  commands urxe | sed 1d >commands.log
  grep -x 'urxe profile import' commands.log
  while read -ra words; do
    # From its heading to the next.
    awk -v heading="^   ${words[*]}( [^a-z]|\$)" '/^ ? ? ?[^ ]/ { inside = $0 ~ heading } inside' \
      page.log >section.log
    [[ -s section.log ]]
    for option in $(options_of "${words[@]}"); do grep -E -- " $option([ ,.]|$)" section.log; done
  done <commands.log
  grep -F 'urxe run [OPTIONS] -- COMMAND...' page.log
  grep -F 'urxe doctor [OPTIONS] [PROGRAM...]' page.log
}

completion_has_every_command_and_option() {
  local words option
  while read -ra words; do
    ((${#words[@]} == 1)) ||
      expect_match " $(offers "${words[@]::${#words[@]}-1}" '') " " ${words[-1]} "
    for option in $(options_of "${words[@]}"); do
      expect_match " $(offers "${words[@]}" --) " " $option "
    done
  done < <(commands urxe)
}

completes() { expect_equal "$(offers urxe "${@:2}")" "$1"; }

every_capability_is_offered() {
  expect_equal "$(offers urxe run --without '')" \
    "$(urxe profile show full | sed -n '/^\[capabilities/,/^$/s/ = .*//p' | xargs)"
}

cases_are_offered() {
  local names
  read -ra names < <(offers urxe conform --filter '')
  expect_at_least ${#names[@]} 100
  urxe conform --list --filter "${names[0]}" --filter "${names[-1]}"
}

check page_is_clean
check page_has_every_command_and_option
check completion_has_every_command_and_option
check completes doctor doc
check completes '' refer
check completes '--profile --provider' run --isolate --pro
check completes 'urxe rxe mlx5' run --provider ''
check completes 'urxe rxe mlx5' run --provider =
check completes rxe run --provider = r
check completes --isolate run --provider = rxe --iso
check completes e810 matrix --profile e8
check completes e810 profile show e8
check completes e810 profile diff full e8
check completes e810 profile import --like e8
check completes e810 run --add-device second : e8
check completes '' run --add-device e8
check completes 'srq srq-resize' run --without sr
check completes odp,atomic-write matrix --without = odp,atomic-
check completes 'efa,without-odp' matrix --expect-failure efa,without-od
check completes '' matrix --expect-failure efa = e
check completes 'max_srq_wr=' run --set max_srq_w
check completes 'plain paired' run --set gid_layout =
check completes 'true false' run --set = odp =
check completes send,recv run --set odp_rc = send,rec
check completes --isolate run --set odp = false --iso
check completes 'ibv_reg_mr=' run --fault ibv_reg_m
check completes '1,ordering' ctl fault drop = 1,ord
check completes EOPNOTSUPP run --fault ibv_reg_mr = EOPN
check completes REM_ACCESS_ERR run --fault completion = REM_AC
check completes 'nth= chance= device= host=' run --fault ibv_reg_mr = EIO :
check completes rnr_nak run --fault drop : opcode = rnr
check every_capability_is_offered
check cases_are_offered
check completes lo env --netdev lo
check completes 'down up' ctl port ''
check completes --pid ctl heal --pi
check completes list ctl --netdev port lis
check completes '' run --pcap ''
check completes self_write_asan run -- self_write_a
