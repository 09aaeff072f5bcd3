load("//bazel:rules.bzl", "layout")

FILES = {
    "bin/urxe": "//tools/cli:urxe",
    "include/infiniband/urxedv.h": "//provider:urxedv.h",
    "lib/urxe/liburxe-check.so": "//emulator/preload:liburxe-check.so",
    "lib/urxe/liburxe-emulator.so": "//emulator/kernel:liburxe-emulator.so",
    "lib/urxe/liburxe-preload.so": "//emulator/preload:liburxe-preload.so",
    "lib/urxe/liburxe-provider.so": "//provider:liburxe-provider.so",
    "lib/urxe/suppressions.toml": "//tools/lib/check:suppressions.toml",
    "lib/urxe/urxe-broker": "//emulator/broker:urxe-broker",
    "lib/urxe/urxe-decode": "//tools/commands/decode:urxe-decode",
    "lib/urxe/urxe-demo": "//tools/commands/demo:urxe-demo",
    "lib/urxe/urxe-symbolize": "//tools/lib/check:urxe-symbolize",
    "lib/urxe/valgrind.supp": "//tools/lib/launch:valgrind.supp",
    "share/bash-completion/completions/urxe": "//tools/dev/packaging:completion.bash",
    "share/man/man1/urxe.1": "//tools/dev/packaging:urxe.1",
    "share/pkgconfig/urxe.pc": "//tools/dev/packaging:urxe.pc",
}

# An installation. Every part finds the others relative to itself, so it can be moved.
layout(
    name = "dist",
    files = FILES,
    visibility = ["//visibility:public"],
)

# With the conformance suite, which takes as long to compile as all the rest.
layout(
    name = "complete",
    files = dict(FILES.items() + {
        "lib/urxe/urxe-conform": "//tools/conform:urxe-conform",
        "share/urxe/deviations/linux-6.12-rxe.toml": "//tools/conform:deviations/linux-6.12-rxe.toml",
    }.items()),
    visibility = ["//visibility:public"],
)
