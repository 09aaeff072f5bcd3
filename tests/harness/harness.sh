# shellcheck shell=bash
# For the tests that run real programs. A test sources this and calls `check` for each case. One
# that runs no case fails.
#
# A case is a function that fails at its first failing command. It runs in an empty directory, and
# whatever it leaves running is killed. `urxe` on its PATH runs as an ordinary user. A case that runs
# a suite of its own reports it in suite.xml, as a JUnit <testsuite>.
set -uo pipefail
source tools/dev/scripts/ports.sh

case_seconds=${URXE_TEST_CASE_SECONDS:-120}
patience_seconds=20
subcommand=${URXE_TEST_SUBCOMMAND:-run} # That starts a pair.

# Bazel's tree may be closed to other users, so the programs run from a copy.
stage=$(mktemp -d /tmp/urxe-test.XXXXXX) || exit
cp -RL ./* "$stage"
installation=$stage/tools/dist
[[ ! -d tools/complete ]] || installation=$stage/tools/complete

as_user=(env)
((EUID != 0)) || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
# A script, so that other programs can start it and `$!` is the command's process.
printf '#!/bin/sh\nexec %s "$@"\n' "${as_user[*]} $installation/bin/urxe" >"$stage/urxe"
chmod -R u+w,a+rx "$stage"
export PATH=$stage:$stage/tests/harness:/usr/bin:/bin:/usr/sbin:/sbin
export HOME=$stage TMPDIR=/tmp LC_ALL=C
# A GoogleTest that a case runs would take these for its own.
export -n XML_OUTPUT_FILE TEST_PREMATURE_EXIT_FILE

provider=
group= # The processes of the case that is running.
cases=()
failures=0
# For a case that has something to say in the test's log even if it passes.
# shellcheck disable=SC2034
exec {progress}>&1

trace_failure() {
  echo "status $? from: $BASH_COMMAND"
  local frame=0
  while caller $frame; do frame=$((frame + 1)); done
} >&2

run_case() {
  set -eE +m
  shopt -s inherit_errexit
  trap trace_failure ERR
  (sleep "$case_seconds" && echo "timed out after $case_seconds s" && kill -KILL 0) &
  cd "$1"
  [[ ${2-} ]] || fail "check needs a function"
  "${@:2}"
  # A case need not look at the status of each side.
  [[ $subcommand == run ]] || expect_status 1 grep -rP -A 5 '^urxe check: (?!note)[a-z-]+: ' --include='*.log' --exclude=case.log .
}

end_case() {
  [[ -z $group ]] || kill -KILL -- "-$group" 2>/dev/null
  group=
}

# Runs `FUNCTION [ARG...]` as a case.
check() {
  local name=$*${provider:+ [$provider]} directory=$stage/case${#cases[@]} start=$SECONDS
  local failure=
  [[ $name == *"${TESTBRIDGE_TEST_ONLY-}"* ]] || return 0 # Bazel's --test_filter.
  mkdir -m 777 "$directory"
  set -m
  run_case "$directory" "$@" >"$directory/case.log" 2>&1 </dev/null &
  group=$!
  set +m
  if wait $group; then
    echo "ok      $name"
  else
    echo "FAILED  $name"
    tail -v -n 40 "$directory"/*.log | sed 's/^/    /'
    failure='<failure message="see the log"/>'
    failures=$((failures + 1))
  fi
  end_case
  name=$(tr '<>&"' _ <<<"$name")
  cases+=("<testcase name=\"$name\" time=\"$((SECONDS - start))\">$failure</testcase>")
}

# Runs a case once for each value of `provider`.
check_each_provider() {
  local provider
  for provider in urxe rxe; do check "$@"; done
}

finish() {
  local status=$? inner_suites
  end_case
  if ((${#cases[@]} == 0)); then
    echo "FAILED  no case ran${TESTBRIDGE_TEST_ONLY:+ with --test_filter=$TESTBRIDGE_TEST_ONLY}"
    status=1
  fi
  inner_suites=$(find "$stage" -maxdepth 2 -name suite.xml -exec cat {} +)
  rm -rf "$stage"
  printf '%s\n' \
    "<testsuites><testsuite name=\"$TEST_TARGET\" tests=\"${#cases[@]}\" failures=\"$failures\">" \
    "${cases[@]}" "</testsuite>$inner_suites</testsuites>" >"$XML_OUTPUT_FILE"
  exit $((status || failures))
}
trap finish EXIT

fail() {
  echo "$*" >&2
  return 1
}

expect_equal() { [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"; }

expect_match() { [[ $1 =~ $2 ]] || fail "expected a match of '$2', got '$1'"; }

expect_at_least() { [[ $1 -ge $2 ]] || fail "expected at least $2, got '$1'"; }

# Runs `COMMAND...`, which must end with STATUS.
expect_status() {
  local status=0
  "${@:2}" || status=$?
  expect_equal "status $status" "status $1"
}

# FILE must be one line of ours, which matches REGEX.
expect_one_line() {
  expect_match "$(<"$1")" $'^urxe: [^\n]+$'
  expect_match "$(<"$1")" "$2"
}

# Repeats `COMMAND...` until it succeeds.
eventually() {
  local deadline=$((SECONDS + patience_seconds))
  until "$@"; do
    ((SECONDS < deadline)) || fail "never came true: $*" || return
    sleep 0.02
  done
}

# Keeps UDP port PORT on loopback until the case ends. `PREFIX...` enters a namespace.
occupy_udp_port() {
  # shellcheck disable=SC2016 # Perl's variables.
  "${@:2}" perl -MIO::Socket::INET -e '
    $socket = IO::Socket::INET->new(Proto => "udp", LocalAddr => "127.0.0.1:$ARGV[0]") or die $@;
    open $ready, ">", "occupied"; sleep' "$1" &
  eventually test -e occupied
}

# Prints the broker that holds the UDP port PORT.
broker_of() {
  ss --udp --all --numeric --processes "sport = :$1" | grep -oP '"urxe-broker",pid=\K\d+' | sort -u
}

has_ended() { [[ $(ps -o state= -p "$1") != [^Z] ]]; }

port_is_free() { [[ -z $(ss --udp --all --no-header "sport = :$1") ]]; }

source tests/harness/pair.sh
