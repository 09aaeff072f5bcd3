#!/bin/bash
# What tools/package makes works on old and new distributions, for an ordinary user.
source tests/harness/harness.sh

: "${URXE_TEST_PACKAGES:?run this test through tools/test --all}"
IFS=: read -r oldest_rdma_core _ newest_rdma_core <<<"$URXE_TEST_RDMA_CORE"
declare -A roots=(
  [glibc-2.28]=${URXE_TEST_OLD_ROOTS%:*} [debian-11]=${URXE_TEST_OLD_ROOTS#*:}
  [debian-12]=/ [debian-13]=$URXE_TEST_GUEST/root
)
declare -A prefixes=([oldest]=$oldest_rdma_core [newest]=$newest_rdma_core)

unpack() {
  mkdir "$1"
  tar --extract --file "$URXE_TEST_PACKAGES"/urxe-*.tar.gz --strip-components=1 --directory "$1"
}

# Runs trial.sh in the root NAME, whose /tmp is the case's directory, with `VARIABLE=VALUE...`.
try_in() {
  cp "$stage/tests/commands/packaging/trial.sh" .
  # shellcheck disable=SC2016 # The inner shell's arguments.
  unshare --mount bash -ec '
    for directory in dev proc sys; do mount --rbind "/$directory" "$1/$directory"; done
    mount --bind . "$1/tmp"
    exec chroot --userspec=65534:65534 "$1" "${@:2}"' - "${roots[$1]}" \
    env PATH=/tmp/usr/bin:/usr/bin:/bin "${@:2}" urxe run --isolate -- /tmp/trial.sh "$(free_port)" >out.log 2>&1
  expect_match "$(<out.log)" '[0-9]{3} passed, 0 failed'
  expect_status 1 grep 'stock rxe' out.log
}

tarball_works_on() {
  unpack usr
  try_in "$1"
}

tarball_works_with_conda() {
  unpack usr
  try_in debian-12 "PATH=/tmp/usr/bin:${prefixes[$1]}/bin:/bin" "LD_LIBRARY_PATH=${prefixes[$1]}/lib"
  expect_status 1 grep 'of rdma-core 44' out.log
}

it_needs_little_and_exports_only_its_hooks() {
  unpack usr
  expect_equal "$(objdump --private-headers usr/bin/* usr/lib/urxe/{*.so,urxe-*} |
    awk '$1 == "NEEDED" && $2 !~ /^(ld-linux|lib(c|dl|m|pthread|rt)\.)/ { print $2 }' | sort -u | xargs)" \
    'libgcc_s.so.1 libibverbs.so.1 librdmacm.so.1'
  nm --dynamic --defined-only --extern-only usr/lib/urxe/*.so >exports
  expect_status 1 grep -E ' (_Z|__cxa|__gxx|__gcc|_Unwind|nl_|rtnl_)' exports
}

the_other_packages_hold_the_same() {
  unpack usr
  dpkg-deb --extract "$URXE_TEST_PACKAGES"/urxe_*.deb deb
  diff -r usr deb/usr
  expect_match "$(dpkg-deb --field "$URXE_TEST_PACKAGES"/urxe_*.deb Depends)" '^libc6 \(>= 2.28\)'
  rpm --install --nodeps --root "$PWD/rpm" "$URXE_TEST_PACKAGES"/urxe-*.rpm
  diff -r usr rpm/usr
  expect_match "$(rpm --query --requires --package "$URXE_TEST_PACKAGES"/urxe-*.rpm)" 'libibverbs.so.1'
}

for root in glibc-2.28 debian-11 debian-13; do check tarball_works_on $root; done
check tarball_works_with_conda oldest
check tarball_works_with_conda newest
check it_needs_little_and_exports_only_its_hooks
check the_other_packages_hold_the_same
