load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX", "joined")

exports_files(glob(["deviations/*.toml"]))

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    visibility = ["//tools/cli:__pkg__"],
)

# Optimising GoogleTest's macros would double the build time.
UNOPTIMISED = [
    "-O0",
    "-U_FORTIFY_SOURCE",
]

# The program, less its cases.
cc_library(
    name = "conform",
    srcs = joined(
        "conform",
        glob(
            ["*.cc"],
            exclude = ["command.cc"],
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["command.h"],
    ),
    copts = UNOPTIMISED,
    visibility = ["//tests/device/conform:__pkg__"],
    deps = [
        ":command",
        "//emulator/os",
        "//tools/conform/harness:cm",
        "//tools/lib/text",
        "//tools/lib/watch:report",
    ],
    alwayslink = True,
)

cc_binary(
    name = "urxe-conform",
    srcs = glob(["cases/*"]),
    copts = UNOPTIMISED,
    linkopts = STATIC_LIBSTDCXX + ["-s"],
    visibility = ["//tools:__pkg__"],
    deps = [":conform"],
)
