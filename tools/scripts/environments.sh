# shellcheck shell=bash disable=SC2154
# Other people's software that `tools/test --all` runs against. Follows common.sh.

# Outside root's home, because the tests run programs from here as an ordinary user.
cache=${URXE_TEST_CACHE:-/var/cache/urxe}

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
      "install conda-forge's micromamba package, or leave out --all"
  micromamba create --yes --override-channels --channel conda-forge --prefix "$2" "$1"
}

# Prints the prefix NAME, which holds the conda-forge package SPEC.
conda_forge() { cached "$1" "$2" create_conda_prefix "$2"; }

# Prints the directory of the guest. Its root/ is a Debian 13 root.
debian_13_guest() {
  local recipe
  recipe="${guest_packages[*]} $(cat "$checkout"/tests/guest/{prepare,init} | sha256sum)"
  cached guest "$recipe" "$checkout/tests/guest/prepare" "${guest_packages[*]}"
}
