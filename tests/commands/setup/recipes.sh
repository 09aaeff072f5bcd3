# shellcheck shell=bash disable=SC2154
# Typing the commands of the manual. Follows harness.sh.

# Prints the Nth block of code under HEADING of docs/PAGE.md.
recipe() {
  awk -v heading="$2" -v wanted="${3:-1}" '
    /^```/ { inside = !inside; blocks += inside; next }
    !inside && sub(/^#+ /, "") { section = $0; blocks = 0 }
    inside && section == heading && blocks == wanted { print; found = 1 }
    END { exit !found }' "$stage/docs/$1.md"
}

# Runs `COMMAND...` as the ordinary user, whose PATH has the installation.
user() { "${as_user[@]}" env PATH="$installation/bin:$PATH" HOME="$PWD" "$@"; }

# Has the user type that block.
follow() {
  local commands
  commands=$(recipe "$@")
  user bash -euc "$commands"
}
