#!/bin/bash
# SIGKILL at random moments leaves no hang, and no file, port or process. Needs root.
# URXE_TEST_KILLS and URXE_TEST_SEED choose how many, and which.
source tests/harness/harness.sh

kills_leave_nothing() {
  unshare --mount --net sh -c 'mount -t tmpfs shm /dev/shm && ip link set lo up && exec "$@"' - \
    "${as_user[@]}" "$stage/tests/stress/killer" "$installation/bin/urxe" \
    "$stage/tests/stress/victim" "$@" >&"$progress"
}

check kills_leave_nothing "${URXE_TEST_SEED:-1}" "${URXE_TEST_KILLS:-100}"
