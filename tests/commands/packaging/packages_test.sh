#!/bin/bash
# What the .deb and the tarball hold. container_test installs the former.
source tests/harness/harness.sh
source tests/commands/setup/recipes.sh

layout=tools/complete
version=$(urxe --version | cut -d ' ' -f 2)
mkdir "$stage/packages"
(cd "$stage" && umask 077 && tools/dev/packaging/pack $layout packages deb) || exit

unpack() {
  tar -xf "$stage/packages/urxe-$version-linux-$(uname -m).tar.gz"
  mv "urxe-$version-linux-$(uname -m)" "$1"
}

tarball_as_documented() {
  ln -s "$stage/packages" .
  expect_match "$(follow getting-started Packages 2)" 'ok +device'
}

tarball_can_be_moved() {
  unpack 'some where'
  ln -s 'some where/bin/urxe' link
  expect_match "$(user ./link run --isolate -- self_write)" 'provider: .*/some where/lib'
  MANPATH='' PATH="$PWD/some where/bin:$PATH" man --where urxe | grep 'some where/share/man'
}

header_through_pkg_config() {
  unpack prefix
  export PKG_CONFIG_PATH=$PWD/prefix/share/pkgconfig
  expect_equal "$(pkg-config --modversion urxe)" "$version"
  echo '#include <infiniband/urxedv.h>
    int main(void) { return !URXEDV_ACCESS_FLUSH_GLOBAL || !*ibv_get_device_list(0); }' >mine.c
  # shellcheck disable=SC2046 # They are words.
  cc mine.c $(pkg-config --cflags --libs urxe)
  user "$(pkg-config --variable=urxe urxe)" run --isolate -- ./a.out
}

both_hold_the_layout() {
  unpack prefix
  dpkg-deb --extract "$stage"/packages/urxe_*.deb root
  diff -r prefix root/usr
  gunzip prefix/share/man/man1/urxe.1.gz
  diff -r --exclude=doc prefix "$stage/$layout"
  cmp prefix/share/doc/urxe/docs/getting-started.md "$stage/docs/getting-started.md"
}

deb_describes_itself() {
  local deb
  deb=$stage/packages/urxe_${version}_$(dpkg --print-architecture).deb
  expect_equal "$(dpkg-deb --field "$deb" Version)" "$version"
  expect_match "$(dpkg-deb --field "$deb" Depends)" 'libc6 \(>=.*libibverbs1.*providers'
  dpkg-deb --contents "$deb" >contents.log
  expect_status 1 grep -vE '^(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--) root/root' contents.log
  expect_status 1 grep -E '^-rwx.*(/share/|/include/|\.so$|\.supp$)' contents.log
}

check tarball_as_documented
check tarball_can_be_moved
check header_through_pkg_config
check both_hold_the_layout
check deb_describes_itself
