# shellcheck shell=bash disable=SC2154
# Other people's software, which `tools/test --all` and `tools/package` need. Follows common.sh.

# Outside root's home, because the tests run programs from here as an ordinary user.
cache=/var/cache/urxe
((EUID == 0)) || cache=${XDG_CACHE_HOME:-$HOME/.cache}/urxe
cache=${URXE_TEST_CACHE:-$cache}

# Prints the directory NAME of the cache, which `COMMAND... DIRECTORY` makes anew whenever RECIPE
# has changed or the last attempt did not finish.
cached() {
  local directory=$cache/$1 recipe=$2
  shift 2
  if [[ ! -f $directory.recipe || $(<"$directory.recipe") != "$recipe" ]]; then
    say "preparing $directory"
    umask 022
    mkdir -p "$cache"
    rm -rf --one-file-system "$directory" "$directory.recipe"
    quietly "$@" "$directory" || die "could not prepare $directory"
    echo "$recipe" >"$directory.recipe"
  fi
  echo "$directory"
}

create_conda_prefix() {
  command -v micromamba >/dev/null ||
    die "micromamba, which fetches conda-forge's $1, is not on PATH;" \
      "install conda-forge's micromamba package"
  # shellcheck disable=SC2086 # Several packages.
  micromamba create --yes --override-channels --channel conda-forge --prefix "$2" $1
}

# Prints the prefix NAME, which holds the conda-forge packages SPECS.
conda_forge() { cached "$1" "$2" create_conda_prefix "$2"; }

# Its package does not ask for the libnl that it was built with.
oldest_rdma_core() { conda_forge rdma-core-28 'rdma-core=28 libnl'; }

# Prints the directory of the guest. Its root/ is a Debian 13 root.
debian_13_guest() {
  local recipe
  recipe="${guest_packages[*]} $(cat "$checkout"/tests/harness/guest/{prepare,init} | sha256sum)"
  cached guest "$recipe" "$checkout/tests/harness/guest/prepare" "${guest_packages[*]}"
}

# Makes the root or tarball TARGET of the Debian RELEASE with `mmdebstrap OPTION...`, from the
# mirror that this machine uses.
bootstrap_debian() {
  local mirror
  # shellcheck disable=SC2016 # apt expands it.
  local ask=(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian')
  [[ $("${ask[@]}") ]] || apt-get update
  mirror=$("${ask[@]}" | sed -n 1p)
  mmdebstrap --variant=apt "${@:3}" "$1" "$2" "$mirror"
}

create_debian_root() { bootstrap_debian "$1" "$3" --include="$2"; }

# Prints the root NAME of the Debian RELEASE with `PACKAGE...`.
debian_root() { cached "$1" "${*:2}" create_debian_root "$2" "${*:3}"; }

debian_11_root() { debian_root debian-11 bullseye "${container_packages[@]}"; }

debian_13_builder() { debian_root debian-13-builder trixie "${build_packages[@]}"; }

# It has no sources of packages, so that an image builds on it without a network.
create_container_base() {
  mkdir "$1"
  # shellcheck disable=SC2016 # The hook's argument.
  bootstrap_debian bookworm "$1/root.tar" --include="${container_packages[*]}" \
    --customize-hook='rm "$1/etc/apt/sources.list"'
}

# Prints the tarball of a Debian 12 root, which stands in for the image of that name.
container_base() {
  local directory
  directory=$(cached container-base "${container_packages[*]}" create_container_base) &&
    echo "$directory/root.tar"
}
