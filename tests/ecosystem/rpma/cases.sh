# shellcheck shell=bash disable=SC2034,SC2154
# What the tests on Debian 12 and on Debian 13 share. Follows tests/harness/harness.sh.

tools=(memcheck helgrind drd asan tsan)
reported=66 # The status of a program about which a tool has reported. It is TSan's.
export ASAN_OPTIONS=exitcode=$reported

# Sets `command` to what runs PROGRAM under TOOL, which may be "plain".
under() {
  local valgrind=(valgrind "--tool=$1" --quiet "--error-exitcode=$reported")
  case $1 in
    plain) command=("$2") ;;
    asan | tsan) command=("$2_$1") ;;
    memcheck) command=("${valgrind[@]}" --leak-check=full "$2") ;;
    *) command=("${valgrind[@]}" "$2") ;;
  esac
}

listens_or_ended() { grep -qs listening server.log || ! kill -0 "$server"; }

# Runs both sides to success under TOOL, and leaves their counters in the logs.
every_operation() {
  under "$1" "$stage/tests/ecosystem/rpma/every_operation"
  use_own_fabric
  "${server_run[@]}" counted.sh "${command[@]}" server >server.log 2>&1 &
  server=$!
  eventually listens_or_ended
  "${client_run[@]}" counted.sh "${command[@]}" client >client.log 2>&1
  wait "$server"
}

# Runs `suspect [BUG]` under TOOL.
suspect() {
  under "$1" "$stage/tests/ecosystem/rpma/suspect"
  urxe run --isolate --provider "${provider:-urxe}" -- "${command[@]}" "${@:2}" >suspect.log 2>&1
}
