#!/bin/bash
# Each check of `urxe doctor` finds its fault, and `urxe run` warns of a program that it cannot reach.
source tests/harness/harness.sh
source tests/commands/setup/findings.sh

# Leaves the default fabric to other tests.
doctor() { urxe doctor --port "$(free_port)" "$@"; }

all_is_well() {
  doctor self_write counted.sh >doctor.log 2>errors.log
  expect_equal "$(<errors.log)" ''
  expect_equal "$(awk '$1 == "ok" && $2 != "buffers" { print $2 }' doctor.log | xargs)" \
    'environment libibverbs interface port offloads device program program program'
}

buffers_follow_the_hosts_limits() {
  local verdict=ok
  (($(</proc/sys/net/core/rmem_max) >= 4194304 && $(</proc/sys/net/core/wmem_max) >= 4194304)) ||
    verdict=warning
  expect_match "$(doctor)" "$verdict +buffers"
}

outer_run_is_not_the_machine() {
  urxe run --isolate --without flush --fault drop=1 -- "$installation/bin/urxe" doctor >doctor.log
  expect_match "$(<doctor.log)" 'ok +environment +inside a run.*ok +port.*ok +device'
}

run_has_ended() { URXE_RUN=$PWD/gone finds FAILED environment 'has ended' 'urxe env' doctor; }

variable_is_missing() {
  # shellcheck disable=SC2016 # For the inner shell.
  finds FAILED environment "$1" 'pass on' \
    "${as_user[@]}" sh -c 'eval "$("$1" env --isolate)"; unset "$0"; "$1" doctor' "$1" "$installation/bin/urxe"
}

libibverbs_is_broken() {
  touch libibverbs.so.1
  LD_LIBRARY_PATH=$PWD finds FAILED libibverbs libibverbs.so.1 install doctor
  expect_match "$(<doctor.log)" 'skipped +device'
}

# The provider must agree.
libibverbs_is_unknown() {
  cp "$(ldd "$stage/tests/harness/self_write" | awk '/libibverbs/ { print $3 }')" \
    "libibverbs.so.1.14.$1.0"
  ln -s libibverbs.so.1.14.* libibverbs.so.1
  export LD_LIBRARY_PATH=$PWD
  finds warning libibverbs "rdma-core $1, .*stock" 'from 28 to' doctor
  expect_match "$(urxe run --isolate -- self_write 2>&1)" 'using the stock rxe provider'
}

interface_is_missing() { finds FAILED interface nosuch0 --netdev doctor --netdev nosuch0; }

socket_options_are_forbidden() {
  finds FAILED sockets 'not permitted' sandbox \
    strace -o /dev/null -e inject=setsockopt:error=EPERM:when=3+ urxe doctor
}

port_is_taken() {
  local port
  port=$(free_port)
  occupy_udp_port "$port"
  finds FAILED port "$port on lo is in use" --isolate urxe doctor --port "$port"
}

# The device must work all the same.
host_lacks() {
  LACKS=$1 LD_PRELOAD=$stage/tests/commands/setup/meagre_sockets.so finds warning "${@:2}" doctor
  expect_match "$(<doctor.log)" 'ok +device'
}

part_is_missing() {
  cp -R "$installation" damaged
  rm "damaged/lib/urxe/$1"
  finds FAILED device "$1" install "${as_user[@]}" damaged/bin/urxe doctor --port "$(free_port)"
}

# Builds ./program, which executes its arguments, with `OPTION...`.
build_program() {
  cc "$@" -o program -x c - <<<'#include <unistd.h>
    int main(int count, char** words) { return count > 1 ? execvp(words[1], words + 1) : 42; }'
}

# PROGRAM must still run, with one line of warning.
is_warned_of() {
  finds FAILED program 'statically linked' 'link it dynamically' doctor "$1"
  expect_status 42 urxe run --isolate -- "$1" 2>errors.log
  expect_one_line errors.log 'warning: .*program" is statically linked.*; link it dynamically'
}

static_program() {
  build_program "$1"
  is_warned_of ./program
  expect_match "$(urxe run --isolate -- ./program self_write)" 'provider: .*liburxe'
  expect_equal "$(urxe run --isolate -- env ./program true 2>&1)" ''
}

static_program_on_the_path() {
  build_program -static
  mkdir -p earlier/program
  expect_status 42 "${as_user[@]}" env PATH="$PWD/earlier:$PWD" "$installation/bin/urxe" \
    run --isolate -- program 2>errors.log
  expect_one_line errors.log "\"$PWD/program\" is statically linked"
}

static_interpreter() {
  build_program -static
  printf '#! %s true\n' "$PWD/program" >script
  chmod +x script
  finds FAILED program 'program" is statically linked' dynamically doctor -- ./script argument
}

musl_program() {
  build_program -Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1
  finds FAILED program musl glibc doctor ./program
}

foreign_program() {
  build_program
  printf '\x16\0' | dd of=program bs=1 seek=18 conv=notrunc # e_machine: s390
  finds FAILED program architecture 'the same' doctor ./program
}

program_is_missing() { finds FAILED program 'not found' path doctor no-such-program; }

dynamic_linker_is_not_static() {
  local program=$stage/tests/harness/self_write
  urxe run --isolate -- "$(ldd "$program" | awk '/ld-linux/ { print $1 }')" "$program" 2>errors.log
  expect_equal "$(<errors.log)" ''
}

script_that_is_its_own_interpreter() {
  printf '#!%s\n' "$PWD/script" >script
  chmod +x script
  expect_status 126 urxe run --isolate -- ./script
}

script_from_windows() {
  printf '#!/bin/sh\r\n' >script
  chmod +x script
  finds FAILED program '/bin/sh.r", which cannot be run' 'first line' doctor ./script
}

check script_from_windows
check all_is_well
check buffers_follow_the_hosts_limits
check outer_run_is_not_the_machine
check run_has_ended
check variable_is_missing LD_PRELOAD
check variable_is_missing RDMAV_DRIVERS
check libibverbs_is_broken
check libibverbs_is_unknown 27
check libibverbs_is_unknown 999
check interface_is_missing
check socket_options_are_forbidden
check port_is_taken
check host_lacks UDP_SEGMENT offloads 'no UDP_SEGMENT,' kernel
check host_lacks UDP_GRO offloads 'no UDP_GRO,' kernel
check host_lacks rmem buffers '208 KiB to receive' rmem_max
check host_lacks wmem buffers '208 KiB to send' wmem_max
check part_is_missing liburxe-emulator.so
check part_is_missing urxe-broker
check static_program -static
check static_program -static-pie
check static_program_on_the_path
check static_interpreter
check musl_program
check foreign_program
check program_is_missing
check dynamic_linker_is_not_static
check script_that_is_its_own_interpreter
