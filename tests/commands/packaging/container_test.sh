#!/bin/bash
# Builds the Containerfile from the .deb, and types the commands of docs/running.md.

# Podman's bridges, mounts and processes end with these namespaces.
(($$ == 1)) || exec unshare --net --mount-proc --pid --kill-child "$0"

source tests/harness/harness.sh
source tests/commands/setup/recipes.sh

: "${URXE_TEST_CONTAINER_BASE:?run this test through tools/test --all}"

# Nothing of podman's stays on the machine, and nothing needs systemd or high limits.
configure_podman() {
  local directory
  for directory in /run /dev/shm /var/lib/containers; do
    mount --mkdir -t tmpfs none $directory
  done
  export CONTAINERS_CONF=/run/containers.conf STORAGE_DRIVER=overlay
  cat >$CONTAINERS_CONF <<CONFIGURATION
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
[network]
network_backend = "netavark"
network_config_dir = "/run/networks"
CONFIGURATION
}

build_image() {
  local build
  cd "$stage"
  mkdir packages
  tools/dev/packaging/pack tools/complete packages deb
  podman import --quiet "$URXE_TEST_CONTAINER_BASE" base
  build=$(recipe running 'The image' 1 | grep '^podman build')
  ${build/build/build --build-arg BASE=base --network none --pull-never --ulimit nofile=4096:4096}
}

set -e
configure_podman
(build_image)
set +e

# Runs `COMMAND...` with the documented options, and without even a /tmp to write to.
confined() {
  local documented
  documented=$(recipe running 'The image' 2 | sed -n '1s/ \\$//p')
  $documented --read-only-tmpfs=false urxe "$@"
}

has_no_privilege() {
  # shellcheck disable=SC2016 # For the container's shell.
  confined sh -c 'echo "user $(id -u)"; cat /proc/self/status; echo links $(ls /sys/class/net).
    touch /tmp/file ~/file; ls /dev/infiniband; true' >out.log 2>errors.log
  expect_match "$(<out.log)" $'user 1000\n.*CapBnd:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2\n.*links lo\\.'
  expect_match "$(<errors.log)" 'Read-only.*Read-only.*No such file'
}

doctor_is_content() { expect_match "$(confined urxe doctor rping)" 'ok +device.*ok +program'; }

conforms() {
  confined urxe run -- urxe conform >out.log
  expect_match "$(<out.log)" '[0-9]{3,} passed, 0 failed, 0 known to fail, 0 skipped'
}

documented_run() {
  bash -ec "$(recipe running 'The image' 2)" >out.log
  expect_match "$(<out.log)" 'ATOMIC_WRITE'
}

run_spans_the_steps_of_a_job() {
  podman run --detach --name job --network none --cap-drop all urxe sleep infinity
  expect_status 125 podman exec job urxe env 2>errors.log
  expect_one_line errors.log 'outside this container; .*--owner'
  podman exec job sh -c 'urxe env --owner 1 --format plain' >variables
  expect_match "$(podman exec --env-file variables job ibv_devinfo)" PORT_ACTIVE
  podman rm --force --time 0 job
}

two_containers() {
  bash -ec "$(recipe running 'Two containers' 1)"
  eventually bash -c "$(recipe running 'Two containers' 2)" >client.log
  expect_equal "$(grep -c '^ping data: rdma-ping-' client.log)" 3
  expect_equal "$(podman wait server)" 0
  podman rm server
}

check has_no_privilege
check doctor_is_content
check conforms
check documented_run
check run_spans_the_steps_of_a_job
check two_containers
