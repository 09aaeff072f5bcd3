"""Black-box tests, which reach the device through libibverbs."""

load("@rules_cc//cc:defs.bzl", "cc_binary")

def verbs_test(name, options = [], deps = [], quick = True, tags = [], providers = ["urxe", "rxe"]):
    """Builds the GoogleTest NAME from NAME.cc, and runs it as NAME_PROVIDER.

    Args:
      name: the binary, which also runs on any other RDMA device.
      options: further options of `urxe run`.
      deps: libraries besides the harness.
      quick: whether `tools/test --quick` runs NAME_urxe.
      tags: of each run.
      providers: that it runs under.
    """
    cc_binary(
        name = name,
        testonly = True,
        srcs = [name + ".cc"],
        deps = deps + ["//tests/harness"],
    )
    for provider in providers:
        native.sh_test(
            name = "%s_%s" % (name, provider),
            srcs = ["//tests/harness:under_urxe.sh"],
            args = ["$(location //tools:dist/bin/urxe)", provider] + options +
                   ["--", "$(location :%s)" % name],
            data = [name, "//tools:dist", "//tools:dist/bin/urxe"],
            tags = tags + (["quick"] if quick and provider == "urxe" else []),
        )
