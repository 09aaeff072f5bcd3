load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "profile",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//emulator/device:__pkg__",
        "//emulator/memory:__pkg__",
        "//emulator/syscalls:__pkg__",
        "//emulator/transport:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//bazel:fmt",
        "//emulator/os",
        "//kabi",
    ],
)
