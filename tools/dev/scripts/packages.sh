# shellcheck shell=bash disable=SC2034
# The Debian packages that each job needs.

build_packages=(
  bazel-bootstrap g++ pkg-config
  ibverbs-providers libibverbs-dev libnl-route-3-dev
  libcli11-dev libdeflate-dev libexpected-dev libfmt-dev libpugixml-dev libtomlplusplus-dev
  libgmock-dev libgtest-dev librdmacm-dev
  libdw-dev libiberty-dev libpcap-dev libxxhash-dev nlohmann-json3-dev
  libbz2-dev liblzma-dev libzstd-dev zlib1g-dev
  valgrind # for its headers
)

packaging_packages=("${build_packages[@]}" rpm)

bench_packages=("${build_packages[@]}" gnuplot-nox ibverbs-utils perftest ucx-utils)

test_packages=(
  "${build_packages[@]}"
  libmpich-dev libopenmpi-dev librpma-dev
  hwloc-nox infiniband-diags mpich
  fio gdb ibverbs-utils iproute2 openmpi-bin perftest procps qperf rdmacm-utils strace ucx-utils
  jq libxml2-utils patch
  cmake groff-base make man-db
)

fuzz_packages=("${test_packages[@]}" clang libclang-rt-dev lld llvm)

# Network namespaces, the Debian 13 root and the guest.
all_test_packages=(
  "${fuzz_packages[@]}"
  busybox-static cpio kmod mmdebstrap nftables qemu-system-x86 tcpdump tshark xz-utils
  libfabric-bin python3-pyverbs
  default-jdk-headless golang-go rustc rpm
  iptables libcap2-bin netavark podman runc
)

# Installed in the Debian 13 root.
guest_packages=(
  ibverbs-providers ibverbs-utils iproute2 kmod perftest python3-pyverbs procps
  libasan8 librpma0 libtsan2 rdmacm-utils socat valgrind
)

# Installed in the base of the tests' container.
container_packages=(ibverbs-providers ibverbs-utils rdmacm-utils)

lint_packages=("${fuzz_packages[@]}" clang-format clang-tidy flake8 git mypy shellcheck)
