#!/bin/bash
# Each planted bug still has its place in the transport, and each SIMULATOR... catches the one that
# it was built with.
set -euo pipefail
status=0

bug() {
  local text
  text=$(<"emulator/transport/$2")
  [[ $text == *"$3"* && $text != *"$3"*"$3"* ]] && return
  echo "Update '$1' in planted_bugs.sh: $2 does not have '$3' exactly once."
  status=1
}

source emulator/transport/sim/planted_bugs.sh

for simulator; do
  # A simulator that cannot start fails too, but names no seed.
  [[ $("$simulator" 0 200 2>&1) =~ (^|$'\n')seed\ [0-9]+: ]] && continue
  echo "$simulator has not caught its bug."
  status=1
done
exit $status
