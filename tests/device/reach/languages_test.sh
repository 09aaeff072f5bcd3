#!/bin/bash
# Programs in other languages find the device and move data, through libloopback.so.
source tests/harness/harness.sh

library=$stage/tests/device/reach
sources=$library/languages

moves_data() {
  # mlx5's doorbells raise a signal, beside the runtime's own handlers.
  for provider in urxe mlx5; do
    expect_equal "$(urxe run --isolate --provider $provider -- "$@" 2>errors.log)" 'urxe0 moved'
    expect_equal "$(<errors.log)" ''
  done
}

in_go() {
  CGO_LDFLAGS="-L$library -Wl,-rpath,$library -lloopback" GOCACHE=$PWD/cache go build -ldflags=-buildid= -o copy "$sources/copy.go"
  moves_data ./copy
  moves_data sh -c './copy; :'
  expect_match "$(urxe doctor -- ./copy)" 'it loads ".*libibverbs.so.1", of rdma-core [0-9]+.*ok +program.*in Go, and gets a mount'

  # A container's root keeps its privileges.
  setpriv --bounding-set -sys_admin "$installation/bin/urxe" run --isolate -- ./copy >out.log 2>errors.log
  expect_one_line errors.log 'copy is a Go program'

  # As under Docker's default filter.
  # shellcheck disable=SC2016 # For the inner shell.
  "${as_user[@]}" unshare --user --map-current-user --keep-caps sh -c '
    echo 0 >/proc/sys/user/max_user_namespaces
    exec setpriv --inh-caps=-all --ambient-caps=-all "$0" run --isolate -- ./copy' "$installation/bin/urxe" >out.log 2>errors.log
  expect_equal "$(<out.log)" moved
  expect_one_line errors.log 'copy is a Go program.*allow user namespaces'
}

in_rust() {
  rustc -L "$library" -l loopback -C "link-arg=-Wl,-rpath,$library" "$sources/copy.rs"
  moves_data ./copy
}

in_java() {
  javac -d . "$sources/Copy.java"
  moves_data java --add-opens java.base/java.nio=ALL-UNNAMED "-Djava.library.path=$library" Copy
}

in_python() { moves_data python3 "$sources/move.py" "$library/libloopback.so"; }

check in_go
check in_rust
check in_java
check in_python
