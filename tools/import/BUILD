load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "unit_test")

cc_library(
    name = "import",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "command.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["command.h"],
    ),
    visibility = [
        "//tests/fuzz:__pkg__",
        "//tools/cli:__pkg__",
    ],
    deps = [
        "//bazel:fmt",
        "//emulator/os",
        "//emulator/profile",
        "//kabi",
        "//tools/profile",
    ],
)

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        ":import",
        "//emulator/os",
        "//tools/profile",
    ],
)

unit_test(
    name = "import_test",
    deps = [
        ":import",
        "//tools/profile",
    ],
)
