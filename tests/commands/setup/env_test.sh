#!/bin/bash
# shellcheck disable=SC2016 # The scripts are for the user's shell.
# `urxe env`: its variables, their quoting, and how long the run lasts.
source tests/harness/harness.sh
source tests/commands/setup/recipes.sh

has_gone() { [[ $1 == /* && ! -e $1 ]]; }

# SHELL gets the variables through COMMAND. `urxe ctl` shows the owner, which must be that shell.
lasts_for_the_caller() {
  user "$1" -ec "$2"'
    self_write >&2
    urxe ctl >listing.log
    echo "$$ $URXE_RUN $URXE_PORT"' >shell.log
  local shell directory port
  read -r shell directory port <shell.log
  grep -w "$shell" listing.log
  eventually has_gone "$directory"
  eventually port_is_free "$port"
}

lasts_for_a_program_that_calls_a_shell() {
  user perl -e '
    %ENV = (%ENV, map { chomp; split "=", $_, 2 } `urxe env --isolate --format plain; true`);
    print "$$\n", `urxe ctl`;
    exit(system("self_write") != 0)' >out.log
  sed 1d out.log | grep -w "$(head -n 1 out.log)"
}

lasts_for_its_owner() {
  sleep infinity &
  local owner=$! directory
  user bash -c "urxe env --isolate --owner $owner >variables; true"
  user sh -c '. ./variables; self_write'
  directory=$(sh -c '. ./variables; echo "$URXE_RUN"')
  kill -KILL $owner
  eventually has_gone "$directory"
  expect_status 1 user sh -c '. ./variables; self_write'
  expect_status 1 user sh -c '. ./variables; urxe doctor --port $URXE_PORT' >doctor.log
  expect_match "$(<doctor.log)" 'FAILED +environment .*has ended'
}

listens() { [[ $(user sh -c '. ./variables; rdma resource show cm_id') == *LISTEN* ]]; }

lasts_for_a_process_that_has_the_device() {
  sleep infinity &
  local owner=$!
  user urxe env --isolate --owner $owner >variables
  user sh -c '. ./variables; exec rping -s -C 1' &
  eventually listens
  kill $owner
  expect_status 143 wait $owner
  user sh -c '. ./variables; rping -c -a 127.0.0.1 -C 1'
  wait $!
  eventually has_gone "$(sh -c '. ./variables; echo "$URXE_RUN"')"
}

# The names of the run's directory and its port differ.
steady() { sed -E 's/urxe\.[[:alnum:]]{6}/urxe.X/; s/^(URXE_PORT=).*/\1/' | sort; }

variables_are_those_of_run() {
  local scrubbed=(user env -i SYSFS_PATH=/elsewhere "$installation/bin/urxe")
  mkdir -m 777 elsewhere # For its own capture.
  diff <("${scrubbed[@]}" run --isolate "$@" -- /usr/bin/env | steady) \
    <(cd elsewhere && "${scrubbed[@]}" env --isolate "$@" --format plain | steady)
}

options_apply() {
  user sh -ec 'eval "$(urxe env --isolate --name mine --set max_sge=3 --pcap out.pcap)"
    cd /
    ibv_devinfo -v
    self_write' >out.log
  expect_match "$(<out.log)" $'hca_id:.mine.*max_sge:\t+3\n'
  expect_match "$(urxe decode out.pcap)" WRITE
}

second_is_nested() {
  user sh -ec 'eval "$(urxe env --isolate)"; first=$URXE_PORT
    eval "$(urxe env --name second)"
    [ "$URXE_PORT" = "$first" ]
    ibv_devices | grep second'
}

values_stay_text() {
  local odd=$'it\'s "$(touch run)" `touch run` \\ * \xff\n#'
  ASAN_OPTIONS=$odd user urxe env --isolate >variables
  expect_equal "$(user "$1" -c '. ./variables; printenv ASAN_OPTIONS')" \
    "verify_asan_link_order=0:$odd"
  [[ ! -e run ]]
}

installation_with_an_odd_path() {
  cp -R "$installation" "$1"
  user sh -ec 'eval "$("$1/bin/urxe" env --isolate)"; self_write' - "$1"
}

plain_refuses_a_line_break() {
  ASAN_OPTIONS=$'a\nb' expect_status 125 user urxe env --isolate --format plain >out.log 2>errors.log
  expect_one_line errors.log 'ASAN_OPTIONS has a line break; '
  expect_equal "$(<out.log)" ''
}

eval_fails() {
  expect_status 125 user sh -ec 'eval "$(urxe env "$@")"; echo went on' - "${@:2}" 2>errors.log
  expect_one_line errors.log "$1.*; [^ ]"
}

documented() {
  ln -s "$stage/tests/harness/self_write" my_test
  expect_match "$(follow running "$@")" 'provider: .*liburxe'
}

named_variables_are_enough() {
  local names
  names=$(grep 'list of names to keep' "$stage/docs/running.md" | grep -oE '[A-Z]+_[A-Z]+')
  user bash -ec 'eval "$(urxe env --isolate)"
    for name in $1; do kept+=("$name=${!name}"); done
    env -i "${kept[@]}" "$(command -v self_write)"' - "$names"
}

for shell in sh bash; do
  check lasts_for_the_caller $shell 'eval "$(urxe env --isolate)"'
  check lasts_for_the_caller $shell 'eval "$(true; urxe env --isolate | cat)"'
  check lasts_for_the_caller $shell 'eval "$(timeout 60 sh -c "urxe env --isolate; true")"'
  check lasts_for_the_caller $shell 'urxe env --isolate >variables; . ./variables'
  check values_stay_text $shell
done
check lasts_for_the_caller bash 'source <(urxe env --isolate)'
check lasts_for_a_program_that_calls_a_shell
check lasts_for_its_owner
check lasts_for_a_process_that_has_the_device
check variables_are_those_of_run
check variables_are_those_of_run --provider rxe --explain --fault drop=0.1 --seed 1 --pcap out.pcap
check options_apply
check second_is_nested
check installation_with_an_odd_path "it's: odd"
check installation_with_an_odd_path "it's"
check plain_refuses_a_line_break
check eval_fails nosuch --profile nosuch
check eval_fails --frobnicate --frobnicate
check eval_fails fish --format fish
check eval_fails 'process 2147483647' --owner 2147483647
check eval_fails 'no command' -- true
check documented 'urxe env' 1
check documented 'urxe env' 2
check documented 'A runner outside the run' 1
check documented 'A runner outside the run' 2
check named_variables_are_enough
