#!/bin/bash
# The libraries as guests in other people's processes.
source tests/harness/harness.sh

# Prints the calls by which `cat` makes threads, processes and descriptors, but for the loader's
# and for our look at whether the program is in Go.
trace_cat() {
  "$@" strace -f -e trace=%process,%network,open,openat,memfd_create,eventfd2,pipe2 \
    cat /dev/null 2>&1 | grep -vE '\.so[."]|^execve|/proc/self/exe'
}

bystander_starts_and_opens_nothing() {
  local plain
  plain=$(trace_cat "${as_user[@]}")
  expect_match "$plain" /dev/null
  expect_equal "$(trace_cat urxe run --isolate --)" "$plain"
}

exported_names() {
  nm --dynamic --extern-only --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort -u
}

exports_only_names_of_libc() {
  # shellcheck disable=SC2016 # The run sets it.
  urxe run --isolate -- sh -c 'cp "$LD_PRELOAD" preloaded.so'
  exported_names preloaded.so >ours
  exported_names "$(ldd preloaded.so | awk '/libc\.so/ { print $3 }')" >libc
  grep -qx open ours
  # The one other is for the library that `urxe check` adds.
  expect_equal "$(comm -23 ours libc)" urxe_library_calls
}

# `COMMAND...` must move data through the provider that was asked for, and say nothing else.
writes_quietly() {
  urxe run --isolate --provider "$provider" -- "$@" >out.log 2>errors.log
  expect_match "$(<out.log)" "provider: .*/lib${provider}[^/]*$"
  expect_equal "$(<errors.log)" ''
}

writes_under_malloc_debugging() {
  # shellcheck disable=SC2016 # The run sets it.
  writes_quietly sh -c 'LD_PRELOAD=$LD_PRELOAD:libc_malloc_debug.so.0 MALLOC_CHECK_=3 self_write'
}

pingpong_under_valgrind() {
  pair 10 valgrind --quiet --error-exitcode=1 ibv_rc_pingpong -g 0 -n 10 -c
}

unknown_libibverbs_gets_the_stock_provider() {
  cp "$(ldd "$(command -v self_write)" | awk '/libibverbs/ { print $3 }')" libibverbs.so.1.14.99.0
  ln -s libibverbs.so.1.14.99.0 libibverbs.so.1
  urxe run --isolate -- env LD_LIBRARY_PATH="$PWD" self_write >out.log 2>errors.log
  expect_match "$(<out.log)" 'provider: .*/librxe[^/]*$'
  expect_one_line errors.log 'libibverbs.*stock rxe provider'
}

check bystander_starts_and_opens_nothing
check exports_only_names_of_libc
check_each_provider writes_quietly self_write
check_each_provider writes_under_malloc_debugging
check_each_provider writes_quietly self_write_asan
check_each_provider writes_quietly valgrind --quiet --error-exitcode=1 self_write
check_each_provider pingpong_under_valgrind
check unknown_libibverbs_gets_the_stock_provider
