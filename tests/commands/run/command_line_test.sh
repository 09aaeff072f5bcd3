#!/bin/bash
# What the urxe command does with good and bad arguments.
source tests/harness/harness.sh

demo() {
  urxe demo >out.log
  local shown
  shown=$(<out.log)
  expect_match "$shown" '[^_]WRITE'
  expect_match "$shown" 'ATOMIC_WRITE'
  expect_match "$shown" 'FLUSH'
  expect_match "$shown" 'refused'
  expect_match "$shown" 'IBV_ACCESS_FLUSH_PERSISTENT'
}

# `urxe ARG...` must end with STATUS and one line: a cause that matches CAUSE, and a remedy.
refused() {
  expect_status "$1" urxe "${@:3}" >out.log 2>errors.log
  expect_one_line errors.log "$2.*; [^ ]"
  expect_equal "$(<out.log)" ''
}

taken_port() {
  local port
  port=$(free_port)
  occupy_udp_port "$port"
  refused 125 "$port" run --port "$port" -- echo ran
}

command_is_not_executable() {
  touch plain-file
  refused 126 plain-file run --isolate -- ./plain-file
}

help_names_the_options() {
  expect_match "$(urxe --help)" 'run.*demo'
  expect_match "$(urxe run --help)" '--netdev'
}

exit_status_is_the_commands() { expect_status 42 urxe run --isolate -- sh -c 'exit 42'; }

arguments_and_streams_pass_through() {
  echo in | urxe run --isolate -- sh -c 'cat; printf "[%s]" "$@"; echo err >&2' \
    sh 'a b' '' --port -- >out.log 2>errors.log
  expect_equal "$(<out.log)" $'in\n[a b][][--port][--]'
  expect_equal "$(<errors.log)" err
}

signal_reaches_the_command() {
  urxe run --isolate -- sh -c 'trap "exit 7" TERM; touch ready; sleep 100 & wait' &
  eventually test -e ready
  kill -TERM $!
  expect_status 7 wait $!
}

death_by_signal_shows() {
  urxe run --isolate -- sh -c 'touch ready; exec sleep 100' &
  eventually test -e ready
  kill -HUP $!
  expect_status 129 wait $!
}

signal_dispositions_are_the_callers() {
  local show=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
  expect_equal "$(urxe run --isolate -- "${show[@]}")" "$("${show[@]}")"
}

# Shells and test runners wait for every child, so the run must bring none along.
command_has_no_children() {
  expect_equal "$(urxe run --isolate -- perl -e 'alarm 10; print wait')" -1
}

preloads_of_the_caller_stay() {
  expect_match "$(LD_PRELOAD=libresolv.so.2 urxe run --isolate -- cat /proc/self/maps)" libresolv
}

moved_installation() {
  cp -R "$installation" first
  "${as_user[@]}" first/bin/urxe run --isolate -- true
  mv first 'moved: with spaces'
  local moved=("${as_user[@]}" 'moved: with spaces/bin/urxe')
  expect_match "$("${moved[@]}" run --isolate -- self_write)" 'provider: .*/moved: with spaces/'
  "${moved[@]}" demo
}

# A test of this kind whose body is SCRIPT must end with STATUS.
test_ends() {
  mkdir -p tests/harness tools/dev
  cp -R "$stage/tools/dev/scripts" tools/dev
  cp "$stage"/tests/harness/*.sh tests/harness
  expect_status "$1" env -u TESTBRIDGE_TEST_ONLY XML_OUTPUT_FILE=report.xml \
    bash -c "source tests/harness/harness.sh; $2"
}

check test_ends 0 'check true'
check test_ends 1 'check false; check true'
check test_ends 1 'a_case() { true; }'
check test_ends 1 'check'
check test_ends 1 'TESTBRIDGE_TEST_ONLY=ture; check true'

# It closes all that it has inherited, and opens the device once the command has ended.
daemon_keeps_the_device() {
  cat >daemon.py <<'PYTHON'
import fcntl, os, subprocess, time
command = os.getpid()
if os.fork() == 0:
    os.setsid()
    os.set_inheritable(100, False)
    assert os.get_inheritable(100)
    os.closerange(3, 1 << 16)
    while os.getppid() == command:
        time.sleep(0.01)
    # The janitor removes the run as soon as it gets this lock.
    with open(os.environ["URXE_RUN"] + "/state") as state:
        try:
            fcntl.flock(state, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            subprocess.run(["ibv_devices"])
PYTHON
  expect_match "$(urxe run --isolate -- python3 daemon.py)" urxe0
}

check demo
check daemon_keeps_the_device
check refused 125 '(command|COMMAND)' run
check refused 125 '(command|COMMAND)' run --isolate --
check refused 125 ''
check refused 125 frobnicate frobnicate
check refused 125 --frobnicate run --frobnicate -- echo ran
check refused 125 nosuch0 run --netdev nosuch0 -- echo ran
check refused 125 a/b run --name a/b -- echo ran
check refused 125 urxe0 run --add-device urxe0:full -- echo ran
check refused 125 second run --add-device second -- echo ran
check refused 125 nosuch run --profile nosuch -- echo ran
check refused 125 nosuch run --provider nosuch -- echo ran
check refused 125 65536 run --port 65536 -- echo ran
check refused 125 --isolate run --port 20000 --isolate -- echo ran
check refused 127 no-such-program run --isolate -- no-such-program
check command_is_not_executable
check taken_port
check help_names_the_options
check exit_status_is_the_commands
check arguments_and_streams_pass_through
check signal_reaches_the_command
check death_by_signal_shows
check signal_dispositions_are_the_callers
check command_has_no_children
check preloads_of_the_caller_stay
check moved_installation
