load("//bazel:rules.bzl", "layout")

# An installation. Every part finds the others relative to itself, so it can be moved.
layout(
    name = "dist",
    files = {
        "bin/urxe": "//tools/cli:urxe",
        "include/infiniband/urxedv.h": "//provider:urxedv.h",
        "lib/urxe/liburxe-emulator.so": "//emulator/syscalls:liburxe-emulator.so",
        "lib/urxe/liburxe-preload.so": "//emulator/syscalls/preload:liburxe-preload.so",
        "lib/urxe/liburxe-provider.so": "//provider:liburxe-provider.so",
        "lib/urxe/urxe-broker": "//emulator/broker:urxe-broker",
        "lib/urxe/urxe-decode": "//tools/decode:urxe-decode",
        "lib/urxe/urxe-demo": "//tools/demo:urxe-demo",
        "lib/urxe/valgrind.supp": "//tools/cli:valgrind.supp",
    },
    visibility = ["//visibility:public"],
)
