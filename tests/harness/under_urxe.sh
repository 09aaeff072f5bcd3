#!/bin/sh
# Usage: under_urxe.sh URXE PROVIDER [OPTION...] -- COMMAND...
# Runs COMMAND on a private fabric, and tells it which provider it has.
set -eu

urxe=$1
export URXE_TEST_PROVIDER="$2"
shift 2
exec "$urxe" run --isolate --provider "$URXE_TEST_PROVIDER" "$@"
