# shellcheck shell=bash
# What the scripts of a checkout share.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
source "$checkout/tools/dev/scripts/packages.sh"

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# Shows a command's output only if it fails.
quietly() {
  local output status=0
  output=$("$@" 2>&1 </dev/null) || status=$?
  ((status == 0)) || echo "$output" >&2
  return "$status"
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    sudo "$@"
  fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  command -v dpkg-query >/dev/null || return 0 # Elsewhere, the build names what it lacks.
  local installed missing
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' |
    sed -n 's/^installed //p')
  mapfile -t missing < <(printf '%s\n' "$@" | grep -vxFf <(echo "$installed"))
  ((${#missing[@]})) || return 0

  ((EUID == 0)) || command -v sudo >/dev/null ||
    die "packages are missing; as root, run: apt-get install ${missing[*]}"
  say "installing ${missing[*]}"
  # One unreachable source fails the update, yet the others may have all we need.
  quietly as_root apt-get update || true
  quietly as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --no-install-recommends "${missing[@]}" ||
    die "could not install the packages; as root, run: apt-get install ${missing[*]}"
}

in_checkout() (cd "$checkout" && "$@")

# Builds targets without a word on stdout, and sets `bazel_bin` to the directory of the outputs.
build() {
  bazel_bin=$(in_checkout bazel info bazel-bin 2>/dev/null </dev/null) ||
    die "Bazel does not start; 'bazel info' in $checkout says why"
  [[ -d $bazel_bin/tools/dist ]] || say "building, which takes a few minutes the first time"
  quietly in_checkout bazel build "$@" || die "the build failed"
}
