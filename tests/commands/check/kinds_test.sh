#!/bin/bash
# Each wrong fragment gives its finding at its own lines, and each right one gives none.
# shellcheck disable=SC2016 # jq's variables.
source tests/harness/harness.sh
source tests/commands/check/fragments.sh

rounds=${URXE_TEST_ROUNDS:-1}
hidden_by_stock=' beyond-capacity receive-queue-overrun used-after-destroy destroyed-twice '
hidden_by_mlx5="$hidden_by_stock send-queue-overrun never-signalled unarmed-wait ah-destroyed-in-flight "
build_fragments "$stage/fragments"
build_fragments "$stage/fragments-asan" -fsanitize=address

# Runs `COMMAND...`, and leaves the report in report.json.
checked() {
  local second=full
  [[ $provider != mlx5 ]] || second=connectx-6
  urxe check --isolate --provider "${provider:-urxe}" --link "${link:-udp}" --add-device "urxe1:$second" \
    --json report.json -- "$@" >run.log 2>&1
}

# Prints the kinds in the report's LIST that have a place between lines FIRST and LAST of PAGE.
kinds_at() {
  jq -r --arg list "$1" --argjson first "$2" --argjson last "$3" --arg page "$4" '[.[$list][] |
    select(any(.places[].frames[]; (.file // "" | endswith($page)) and .line > $first and .line < $last))
    | .kind] | unique | join(" ")' report.json
}

is_found() {
  local name=$1 kind=$2 program=${program:-$stage/fragments} list=findings status=1 round
  [[ $kind != leak ]] || list=leaks status=0
  for ((round = 0; round < rounds; ++round)); do
    expect_status $status checked "$program" "$name" wrong
    expect_equal "$(jq -r '[.findings[].kind] | unique | join(" ")' report.json)" "${kind#leak}"
    expect_equal "$(kinds_at $list "${@:3:3}")" "$kind"
    [[ $kind == unarmed-wait || $kind == buffer-touched ]] || expect_equal "$(jq .exit_status report.json)" 0
    checked "$program" "$name" right
    [[ $kind != leak ]] || expect_equal "$(kinds_at leaks "${@:3:3}")" ''
  done
}

asan_finds() { ASAN_OPTIONS=detect_leaks=0 program=$stage/fragments-asan is_found "$@"; }

valgrind_finds() {
  expect_status 1 checked valgrind -q "$stage/fragments" "$1" wrong
  grep 'that has not completed (urxe check: buffer-touched)' run.log
  checked valgrind -q "$stage/fragments" "$1" right
}

every_kind_is_in_the_manual() {
  expect_status 125 urxe check --allow nothing -- true 2>kinds.log
  expect_equal "$(sed 's/.*the kinds are //; s/, /\n/g' kinds.log | sort)" \
    "$(list_fragments | awk '$5 == "docs/check.md" { print $1 }' | sort)"
}

check every_kind_is_in_the_manual
while read -r name kind first last page marks; do
  finder=is_found
  [[ $kind != buffer-touched ]] || finder=asan_finds
  [[ $kind != buffer-touched ]] || check valgrind_finds "$name"
  [[ $page != docs/* || $hidden_by_mlx5 == *" $name "* ]] ||
    provider=mlx5 check $finder "$name" "$kind" "$first" "$last" "$page"
  [[ $kind != malformed-wqe ]] || continue
  for provider in urxe rxe; do
    [[ $provider == urxe ]] || [[ $marks != *own* && $hidden_by_stock != *" $name "* ]] || continue
    check $finder "$name" "$kind" "$first" "$last" "$page"
    [[ $page != docs/* ]] || link=shm check $finder "$name" "$kind" "$first" "$last" "$page" shm
  done
  provider=
done < <(list_fragments)
