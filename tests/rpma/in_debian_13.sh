#!/bin/bash
# Runs the Bazel test PROGRAM in the Debian 13 root, on this machine's kernel.
#
#   tests/rpma/in_debian_13.sh PROGRAM
set -euo pipefail
root=${URXE_TEST_GUEST:?run this test through tools/test --all}/root

job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
chmod 1777 "$job"
cp -RL . "$job/runfiles"

status=0
# shellcheck disable=SC2016 # The inner shell's arguments.
XML_OUTPUT_FILE=/tmp/test.xml PATH=$PATH:/usr/sbin unshare --mount bash -ec '
  for directory in dev proc sys; do mount --rbind "/$directory" "$1/$directory"; done
  mount --bind "$2" "$1/tmp"
  exec chroot "$1" env --chdir=/tmp/runfiles "$3"' - "$root" "$job" "$1" || status=$?
cp "$job/test.xml" "$XML_OUTPUT_FILE"
exit $status
