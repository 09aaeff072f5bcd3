"""The project's kinds of target."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

# Loads faster than the shared one, and cannot clash with the host program's.
STATIC_LIBSTDCXX = ["-l:libstdc++.a", "-Wl,--as-needed"]

def unit_test(name, deps, **kwargs):
    """A GoogleTest of one component, from NAME.cc. CI also runs it under the sanitizers."""
    cc_test(
        name = name,
        srcs = [name + ".cc"],
        deps = deps + ["@gtest"],
        size = "medium",
        tags = ["unit"],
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
