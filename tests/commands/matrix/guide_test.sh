#!/bin/bash
# Types the commands of the guide's console blocks, and compares what they print with what it shows.
source tests/harness/harness.sh

# Times and the numbers of QPs vary, and progress does not stay on a terminal. A new profile changes
# the totals of a matrix, and may widen a column.
steady() {
  sed -E -e '/^\[[0-9]+\/[0-9]+\] /d' -e 's/ +[0-9]+\.[0-9]+ s/ TIME/; s/qp 0x\w+/qp N/' \
    -e '/^[0-9]+ passed, /s/[0-9]+/N/g' -e 's/([^ ]) +/\1 /g'
}

guide() {
  local line shown status=0 pattern=
  mkdir examples
  cp "$stage"/examples/{copy.c,check-odp.patch} examples
  # shellcheck disable=SC2016 # Markdown's backquotes.
  sed -n '/^```console$/,/^```$/{/^```/!p}' "$stage/docs/testing-a-library.md" | steady >shown
  expect_at_least "$(grep -c '^\$ urxe ' shown)" 4

  while IFS= read -r line; do
    case $line in
      ...) pattern+='*' ;;                                             # Any lines.
      *', ...') printf -v pattern '%s%q*' "$pattern" "${line% ...}" ;; # The rest of a list.
      *) printf -v pattern '%s%q\n' "$pattern" "$line" ;;
    esac
    [[ $line == '$ '* ]] || continue
    echo "$line"
    bash -c "(exit $status); ${line#$ }" </dev/null 2>&1 && status=0 || status=$?
  done <shown >printed
  shown=$(steady <printed)$'\n'
  # shellcheck disable=SC2053 # It is a pattern.
  [[ $shown == ${pattern//\'\'/} ]] || fail "$(steady <printed | diff shown -)"
}

check guide
