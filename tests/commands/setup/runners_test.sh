#!/bin/bash
# The manual's recipes for CTest and Bazel.
source tests/harness/harness.sh
source tests/commands/setup/recipes.sh

# Writes a test that listens on a fixed port, and pings it once COUNT of them listen.
write_listening_test() {
  mkdir -m 777 listening
  cat >my_test <<TEST
#!/bin/sh -e
rping -s -C 1 &
until rdma resource show cm_id | grep LISTEN; do kill -0 \$!; sleep 0.05; done
mktemp -p "$PWD/listening"
until [ "\$(ls "$PWD/listening" | wc -l)" = $1 ]; do sleep 0.05; done
rping -c -a 127.0.0.1 -C 1
wait \$!
TEST
  chmod +x my_test
}

# Three folders that each have PROGRAM as the target my_test, and the lines TESTS.
configure() {
  local folder
  printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(mine NONE)' 'enable_testing()' \
    'add_executable(my_test IMPORTED)' \
    "set_target_properties(my_test PROPERTIES IMPORTED_LOCATION $1)" >CMakeLists.txt
  for folder in a b c; do
    mkdir $folder
    echo "$2" >$folder/CMakeLists.txt
    echo "add_subdirectory($folder)" >>CMakeLists.txt
  done
  user cmake -B build
}

ctest_on_one_fabric() {
  configure "$stage/tests/harness/self_write" 'add_test(NAME my_test COMMAND my_test)'
  expect_status 8 user env SYSFS_PATH=/nowhere ctest --test-dir build -j 8
  expect_match "$(follow running CTest 1)" ' 0 tests failed out of 3'
}

ctest_with_a_fabric_for_each() {
  write_listening_test 3
  configure "$PWD/my_test" "$(recipe running CTest 2)"
  user ctest --test-dir build -j 8 --output-on-failure >ctest.log
  expect_match "$(<ctest.log)" ' 0 tests failed out of 3'
}

bazel_run_under() {
  mkdir -m 777 workspace
  cd workspace
  cp "$stage/bazel/offline.bzl" "$stage/tests/harness/self_write" .
  echo 'load(":offline.bzl", "offline_repositories"); offline_repositories()' >WORKSPACE
  echo '[sh_test(name = n, srcs = ["test.sh"], data = ["self_write"]) for n in ["a", "b"]]' >BUILD
  printf '%s\n' '#!/bin/sh' './self_write && printenv URXE_RUN' >test.sh
  chmod +x test.sh
  # A server would outlive the case. Debian's Bazel would keep the sandboxes.
  printf '%s\n' "startup --batch --output_user_root=$PWD/../bazel" \
    'test --test_output=all --nosandbox_debug --experimental_repository_disable_download' >.bazelrc
  (unset "${!TEST_@}" && USER=user follow running Bazel) >../bazel.log 2>&1
  expect_match "$(<../bazel.log)" 'provider: .*liburxe.*2 tests pass'
  local directories directory
  mapfile -t directories < <(grep '^/.*/urxe\.' ../bazel.log | sort -u)
  expect_equal ${#directories[@]} 2
  for directory in "${directories[@]}"; do eventually test ! -e "$directory"; done
}

check ctest_on_one_fabric
check ctest_with_a_fabric_for_each
check bazel_run_under
