#!/bin/bash
# Every relative link of the manual leads to a file, and every anchor to a heading. A file that is
# not part of the manual must be in this test's `data`.
# shellcheck disable=SC2016 # Markdown's backquotes.
source tests/harness/harness.sh

# Prints PAGE without its blocks of code.
prose() { sed '/^ *```/,/^ *```/d' "$1"; }

# Prints the anchors that GitHub gives to the headings of PAGE. A repeated one gets a number.
anchors() {
  prose "$1" | sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p }' |
    awk '{ print $0 (seen[$0] ? "-" seen[$0] : ""); seen[$0]++ }'
}

relative_links() { prose "$1" | grep -oP '\]\(\K(?![a-z]+:)[^) ]+' || (($? == 1)); }

# Prints the links of `PAGE...` that lead nowhere.
broken_links() {
  local page links link file
  for page; do
    links=$(relative_links "$page")
    for link in $links; do
      file=$(dirname "$page")/${link%%#*}
      [[ $link != '#'* ]] || file=$page
      if [[ ! -e $file ]]; then
        echo "$page: $link: no such file"
      elif [[ $link == *'#'* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$file"); then
        echo "$page: $link: no such heading"
      fi
    done
  done
}

manual_has_no_broken_link() {
  local broken
  cd "$stage"
  expect_match "$(relative_links README.md)" docs/
  broken=$(broken_links README.md CHANGELOG.md docs/*.md)
  expect_equal "$broken" ''
}

broken_links_are_found() {
  mkdir docs
  printf '%s\n' '# Top' "## \`urxe run\`'s IBV_WC" '## Top' '```sh' '# comment [a](code.md)' '```' \
    '[a](#top) [b](#top-1) [c](#comment) [d](../index.md)' >docs/page.md
  echo '[a](docs/page.md#urxe-runs-ibv_wc) [b](page.md) [c](docs/page.md#to) [d](https://x/y)' >index.md
  expect_equal "$(broken_links index.md docs/page.md)" 'index.md: page.md: no such file
index.md: docs/page.md#to: no such heading
docs/page.md: #comment: no such heading'
}

check manual_has_no_broken_link
check broken_links_are_found
