# Turns Bazel's compile actions into a compilation database that works from the checkout.
def absolute:
  sub("^(?<flag>-I)?external/"; "\(.flag // "")\($output_base)/external/")
  | sub("^(?<flag>-I)?bazel-out/"; "\(.flag // "")\($execution_root)/bazel-out/");

def known_to_clang: . != "-fno-canonical-system-headers";

[.actions[].arguments | {
  directory: $checkout,
  file: .[index("-c") + 1],
  arguments: map(select(known_to_clang) | absolute)
}] | unique_by(.file)
