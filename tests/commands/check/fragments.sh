# shellcheck shell=bash disable=SC2154
# Builds the fragments of docs/check.md and mistakes.md into one program. Follows harness.sh.

pages=(docs/check.md tests/commands/check/mistakes.md)

# Prints `NAME KIND FIRST_LINE LAST_LINE PAGE [MARK...]` for each fragment.
list_fragments() {
  (cd "$stage" && awk '
    /^### / { kind = $2; name = NF > 2 ? $2 "/" $3 : $2; $1 = $2 = $3 = ""; marks = $0 }
    /^```diff/ { first = FNR }
    /^```$/ && first { print name, kind, first, FNR, FILENAME, marks; first = 0 }' "${pages[@]}")
}

# `fragments NAME wrong` or `fragments NAME right` runs one. Its lines are numbered as in its page.
build_fragments() {
  (cd "$stage" && awk '
    BEGIN { print "#include \"tests/commands/check/fragments.c\"" }
    /^### / { name = NF > 2 ? $2 "/" $3 : $2 }
    /^```diff/ { first = FNR; wrong = right = ""; next }
    /^```$/ && first {
      ++count
      printf "static void wrong%d(void) {\n#line %d \"%s\"\n%s}\n", count, first + 1, FILENAME, wrong
      printf "static void right%d(void) {\n#line %d \"%s\"\n%s}\n", count, first + 1, FILENAME, right
      calls = calls sprintf("if (!strcmp(argv[1], \"%s\")) return (*argv[2] == 119 ? wrong%d : right%d)(), 0;\n", name, count, count)
      first = 0
    }
    first { wrong = wrong (/^\+/ ? "" : substr($0, 2)) "\n"; right = right (/^-/ ? "" : substr($0, 2)) "\n" }
    END { printf "#line 1 \"main.c\"\nint main(int argc, char** argv) {\nstart();\n%sreturn 2;\n}\n", calls }
  ' "${pages[@]}" | cc -g -w -I. -x c - "${@:2}" -o "$1" -libverbs -lrdmacm -lpthread)
}
