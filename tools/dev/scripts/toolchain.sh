# shellcheck shell=bash disable=SC2154
# The compiler whose programs run wherever there is glibc 2.28. Follows environments.sh.

# Debian's headers and static libraries, which the toolchain's own root lacks or has older.
toolchain_borrows=(
  linux-libc-dev libibverbs-dev librdmacm-dev libnl-3-dev libnl-route-3-dev
  libcli11-dev libdeflate-dev libexpected-dev libfmt-dev libpugixml-dev libtomlplusplus-dev
  libgmock-dev libgtest-dev libdw-dev libelf-dev libiberty-dev libpcap0.8-dev libxxhash-dev
  nlohmann-json3-dev libbz2-dev liblzma-dev libzstd-dev zlib1g-dev valgrind
)

create_toolchain() {
  local prefix=$1 machine root triplet oldest library
  machine=$(uname -m)
  root=$prefix/$machine-conda-linux-gnu/sysroot
  triplet=$machine-linux-gnu
  create_conda_prefix "gxx_impl_linux-${machine/x86_/}=12 sysroot_linux-${machine/x86_/}=2.28" "$prefix"
  # It would make every program look for libraries in the prefix.
  sed -i "s| %{!static:-rpath $prefix/lib}||" "$prefix"/lib/gcc/*/*/specs

  dpkg-query --listfiles "${toolchain_borrows[@]}" | grep -E "^(/usr)?/(include/|lib/$triplet/[^/]*\.a$)" |
    tar --create --no-recursion --absolute-names --dereference --files-from - |
    tar --extract --directory "$root" --transform "s|/$triplet||"
  # Linked against the oldest release, a program asks for no version that came later.
  oldest=$(oldest_rdma_core)
  for library in ibverbs rdmacm; do cp "$oldest/lib/lib$library.so" "$root/usr/lib"; done
}

# Prints its prefix.
toolchain() {
  cached toolchain "$(declare -f create_toolchain) $(dpkg-query --show "${toolchain_borrows[@]}")" \
    create_toolchain
}

# RHEL 8's glibc, which the toolchain has, with the oldest rdma-core and a shell.
create_oldest_root() {
  local rdma_core libraries
  rdma_core=$(oldest_rdma_core)
  libraries=$(echo "$(toolchain)"/*/sysroot/lib64)
  mkdir -p "$1"/{bin,dev,lib64,proc,sys,tmp}
  cp -P "$libraries"/*.so* "$rdma_core"/lib/lib{gcc_s,ibverbs,nl,rdmacm}*.so* "$1/lib64"
  cp -L "$rdma_core"/lib/libibverbs/librxe-* "$1/lib64"
  cp "$rdma_core"/bin/{ibv_*,rping} /bin/busybox "$1/bin"
  chroot "$1" /bin/busybox --install -s /bin
}

# Prints that root.
oldest_root() { cached oldest-root "$(declare -f create_oldest_root)" create_oldest_root; }

# Builds the layout of the packages with it, and sets `portable_layout` to its directory.
build_portable() {
  local prefix options
  prefix=$(toolchain)
  options=(--config=portable "--repo_env=CC=$prefix/bin/$(uname -m)-conda-linux-gnu-gcc")
  quietly in_checkout bazel build "${options[@]}" //tools:complete || die "the build failed"
  # shellcheck disable=SC2034
  portable_layout=$(in_checkout bazel info "${options[@]}" bazel-bin 2>/dev/null)/tools/complete
}
