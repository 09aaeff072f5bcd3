"""The project's kinds of target."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Loads faster than the shared one, and cannot clash with the host program's.
STATIC_LIBSTDCXX = ["-l:libstdc++.a", "-Wl,--as-needed"]

# For the code that each packet runs through, which is many small functions in many files. Under its
# generic tuning, gcc clears a struct with `rep stos`, which takes longer than to parse a packet.
PER_PACKET = ["-flto=auto"] + select({
    "//bazel:x86_64": ["-mtune=skylake"],
    "//conditions:default": [],
})

def _named(files, without, suffix):
    return native.glob(
        [stem + suffix for stem in files],
        exclude = [stem + suffix for stem in without + ["*_test"]],
    )

def joined(name, sources):
    """Returns `srcs` that compile `sources` as one translation unit.

    Most of a compiler's time goes to the headers, so this is several times faster. The sources must
    not define the same private name.
    """
    if len(sources) < 2:
        return sources
    native.genrule(
        name = name + "_joined",
        srcs = sources,
        outs = [name + "_joined.cc"],
        cmd = """for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat "$$file"; done >$@""",
        visibility = ["//visibility:private"],
    )
    return select({"//bazel:separate": sources, "//conditions:default": [name + "_joined.cc"]})

def component(name, users, files = ["*"], without = [], **kwargs):
    """A library of a folder's sources.

    Args:
      name: of the library.
      users: the folders that may use it. "//tools/..." includes those below.
      files: patterns of its files' names, less .cc and .h.
      without: likewise, of those to leave out besides the tests.
      **kwargs: for cc_library.
    """
    cc_library(
        name = name,
        srcs = joined(name, _named(files, without, ".cc")),
        hdrs = _named(files, without, ".h"),
        visibility = [
            user[:-len("/...")] + ":__subpackages__" if user.endswith("/...") else user + ":__pkg__"
            for user in users
        ] or None,
        **kwargs
    )

def unit_test(name, deps, quick = True, threads = False, **kwargs):
    """A GoogleTest of one component, from NAME.cc. CI also runs it under ASan, and under TSan if it has `threads`."""
    cc_test(
        name = name,
        srcs = [name + ".cc"],
        deps = deps + ["@gtest"],
        size = "medium",
        tags = ["unit"] + (["quick"] if quick else []) + (["threads"] if threads else []),
        **kwargs
    )

def guest_library(name, exports, linkopts = [], deps = [], **kwargs):
    """A shared object that lives in other people's processes and exports only `exports`."""
    cc_binary(
        name = name,
        linkshared = True,
        linkopts = linkopts + STATIC_LIBSTDCXX + [
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,-z,defs",
        ],
        deps = deps + [exports],
        **kwargs
    )

def layout(name, files, **kwargs):
    """Copies targets into a tree: `files` maps each path below NAME/ to its target."""
    native.genrule(
        name = name,
        srcs = files.values(),
        outs = [name + "/" + path for path in files],
        cmd = " && ".join([
            "cp $(location %s) $(RULEDIR)/%s/%s" % (target, name, path)
            for path, target in files.items()
        ]),
        **kwargs
    )

def fuzz_test(name, srcs = [], deps = [], **kwargs):
    """A libFuzzer target, from NAME.cc, for --config=fuzz. As a test it tries the same few inputs each time."""
    cc_test(
        name = name,
        srcs = [name + ".cc"] + srcs,
        # Comparisons would feed it process ids and inodes, which differ from run to run.
        args = ["-runs=600", "-seed=1", "-use_cmp=0"],
        deps = deps + ["//tests/fuzz:target"],
        linkopts = ["-fsanitize=fuzzer"],
        size = "medium",
        tags = ["fuzz", "manual"],
        **kwargs
    )
