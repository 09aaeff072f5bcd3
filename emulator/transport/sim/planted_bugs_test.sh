#!/bin/bash
# Each planted bug still has its place in the transport.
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
exit $status
