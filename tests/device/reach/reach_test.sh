#!/bin/bash
# The ways in which C and C++ programs look for a device.
# shellcheck disable=SC2016 # For the inner shells.
source tests/harness/harness.sh

here=$stage/tests/device/reach

finds() {
  urxe run --isolate --provider "${provider:-urxe}" -- "$here/seeker" "$@" 2>errors.log
  expect_equal "$(<errors.log)" ''
}

# As the builders of Python wheels rename them.
own_libraries_work() {
  local wheel system
  system=$(realpath "$(cc -print-file-name=libibverbs.so.1)")
  for wheel in a b; do
    mkdir $wheel
    perl -pe "s/libibverbs\.so\.1\0/libibverb$wheel.so.1\0/g" "$system" >$wheel/libibverb$wheel.so.1
    perl -pe "s/libibverbs\.so\.1\0/libibverb$wheel.so.1\0/g" "$here/libloopback.so" >$wheel/loopback.so
  done
  LD_LIBRARY_PATH=$PWD/a:$PWD/b finds libraries a/loopback.so b/loopback.so libloopback.so
}

a_cleared_environment_gets_only_ours_back() {
  urxe run --isolate -- env -i LD_PRELOAD=libresolv.so.2 ASAN_OPTIONS=verbosity=0 "$(command -v env)" >variables
  expect_match "$(grep ^LD_PRELOAD variables)" '^LD_PRELOAD=[^:]*/liburxe-preload.so:libresolv.so.2$'
  expect_match "$(grep ^ASAN variables)" 'link_order=0:verbosity=0$'
  expect_status 1 grep -vE '^(URXE_|RDMAV_DRIVERS|LD_PRELOAD|ASAN_OPTIONS|VALGRIND_OPTS)' variables
  urxe run --isolate -- env -i "$(command -v self_write_asan)"
  expect_match "$(urxe audit --isolate -- env -i "$installation/bin/urxe" run -- "$(command -v self_write)" 2>&1)" 'used:.  rc, write'
  expect_equal "$(urxe run --isolate -- env -i URXE_RUN= "$(command -v env)")" URXE_RUN=
}

mount_makes_it_real() {
  local path
  expect_status 1 urxe run --isolate -- "$here/seeker" own_open /sys/class/infiniband/urxe0
  for path in /sys/class/{infiniband/urxe0/device/vendor,infiniband_verbs/uverbs0,misc/rdma_cm,net/lo/mtu} /dev/{infiniband/uverbs0,null}; do
    urxe run --isolate --mount -- "$here/seeker" own_open "$path"
  done
  urxe run --isolate --mount -- sh -ec '
    ls /sys/class | grep -x infiniband
    dd if=/dev/zero iflag=nofollow count=0
    script -qec tty /dev/null
    grep -E "^CapEff:.0+$" /proc/self/status
    self_write
    "$0" run --name inner --mount -- "$1" own_open /sys/class/infiniband/inner' "$installation/bin/urxe" "$here/seeker"
  urxe cluster --mount -- urxe on host2 "$here/seeker" own_open /sys/class/infiniband/urxe0/device/net/eth0
}

a_failed_mount_harms_nothing() {
  expect_status 125 "${as_user[@]}" unshare --user --map-root-user --mount sh -ec '
    mkdir -p dev/first dev/last && touch dev/first/kept dev/last/kept dev/null
    mount --bind /dev/null dev/null
    mkdir dev/middle && mount --rbind dev /dev && mount -t tmpfs --make-unbindable none /dev/middle
    "$0" run --isolate --mount -- true' "$installation/bin/urxe" 2>errors.log
  expect_match "$(<errors.log)" 'cannot mount .*middle'
  ls dev/{first,last}/kept
}

deep_binding_past_a_wrapper_is_told() {
  cc -shared -o wrapper.so -x c - <<<'int syscall(long, ...);
    #include <sys/syscall.h>
    int ioctl(int fd, long request, void* with) { return syscall(SYS_ioctl, fd, request, with); }
    int write(int fd, const void* bytes, long size) { return syscall(SYS_write, fd, bytes, size); }'
  LD_PRELOAD=$PWD/wrapper.so expect_status 1 urxe run --isolate -- "$here/seeker" deep_bind 2>errors.log
  expect_match "$(<errors.log)" 'urxe: warning: .*RTLD_DEEPBIND.*wrapper.so'
}

mounted_counters_count() {
  urxe run --isolate --mount -- sh -ec 'self_write
    until env -i URXE_RUN= /bin/grep -vx 0 /sys/class/infiniband/urxe0/ports/1/hw_counters/sent_pkts; do sleep 0.02; done'
}

static_programs_are_served_or_told() {
  expect_equal "$(urxe run --isolate -- "$here/static_seeker")" '1: CA'
  expect_status 1 urxe run --isolate -- sh -c "$here/static_seeker" 2>errors
  expect_one_line errors 'static_seeker" is statically linked.*--mount'
  expect_equal "$(urxe run --isolate --mount -- sh -c "$here/static_seeker" 2>&1)" '1: CA'
  expect_equal "$(urxe run --isolate -- sh -c 'ldconfig --version >/dev/null' 2>&1)" ''
}

for way in dlopen deep_bind dlmopen own_read; do check_each_provider finds $way; done
for way in many_namespaces nftw relative_nftw ftw fts glob filesystem openat chdir fortified children; do
  check finds $way
done
check own_libraries_work
check a_cleared_environment_gets_only_ours_back
check mount_makes_it_real
check a_failed_mount_harms_nothing
check deep_binding_past_a_wrapper_is_told
check mounted_counters_count
check static_programs_are_served_or_told
