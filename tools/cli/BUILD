load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX", "component")

component(
    name = "cli",
    users = [],
    without = ["main"],
    deps = ["//tools/lib/launch"],
)

cc_binary(
    name = "urxe",
    srcs = ["main.cc"],
    linkopts = STATIC_LIBSTDCXX,
    visibility = [
        "//tools:__pkg__",
        "//tools/dev/packaging:__pkg__",
    ],
    deps = [
        ":cli",
        "//tools/commands/audit",
        "//tools/commands/check",
        "//tools/commands/cluster",
        "//tools/commands/crashtest",
        "//tools/commands/ctl",
        "//tools/commands/doctor",
        "//tools/commands/env",
        "//tools/commands/import:command",
        "//tools/commands/matrix",
        "//tools/commands/profile",
        "//tools/conform:command",
    ],
)
