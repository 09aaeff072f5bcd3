# shellcheck shell=bash
# From a layout that Bazel has built to an installation.

# Copies LAYOUT to PREFIX. Bazel marks every output as executable, so the contents decide.
install_layout() {
  local file mode
  while IFS= read -r -d '' file; do
    mode=644
    if [[ $file != *.so ]] && cmp -s -n 4 "$1/$file" <(printf '\177ELF'); then mode=755; fi
    install -D -m $mode "$1/$file" "$2/$file"
  done < <(find -L "$1" -type f -printf '%P\0')
}
