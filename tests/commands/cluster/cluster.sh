# shellcheck shell=bash disable=SC2154
# For cases that run inside a cluster. Follows harness.sh.

# Runs `FUNCTION [ARG...]` on host1 of `urxe cluster OPTIONS`, where OPTIONS is one word. With `checked`
# set, that runs under `urxe check`.
inside() {
  local functions program=(urxe)
  [[ -z ${checked-} ]] || program=(urxe check -- "$installation/bin/urxe")
  functions=$(declare -f)
  # shellcheck disable=SC2086 # Several options.
  "${program[@]}" cluster $1 -- bash -c "$functions
    set -eEu -o pipefail; shopt -s inherit_errexit; trap trace_failure ERR
    stage=$stage patience_seconds=$patience_seconds; \"\$@\"" bash "${@:2}"
}

# Prints the counter FILE of DEVICE's first port on HOST.
count_on() { urxe on "$1" cat "/sys/class/infiniband/$2/ports/1/$3"; }

# Runs a server `COMMAND...` on host2, and then its client here. They meet on TCP port 18515.
across() {
  urxe on host2 "$@" >server.log 2>&1 &
  eventually urxe on host2 'ss -ltn | grep -q :18515'
  "$@" host2 >client.log 2>&1
  wait $!
}
