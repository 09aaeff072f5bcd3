load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX", "component")

exports_files(["suppressions.toml"])

component(
    name = "suppressions",
    files = [
        "finding",
        "suppressions",
    ],
    users = ["//tests/fuzz"],
    deps = [
        "//emulator/check:log",
        "//tools/lib/text",
        "//tools/lib/watch:report",
    ],
)

component(
    name = "check",
    files = [
        "reader",
        "symbols",
    ],
    users = ["//tools/commands/..."],
    deps = [
        ":suppressions",
        "//bazel:json",
        "//tools/lib/launch",
    ],
)

cc_binary(
    name = "urxe-symbolize",
    srcs = ["symbolize.cc"],
    linkopts = STATIC_LIBSTDCXX + ["-l:libiberty.a"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//bazel:dw",
        "//bazel:json",
    ],
)
