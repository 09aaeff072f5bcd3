load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "annotations",
    hdrs = ["annotations.h"],
    visibility = ["//emulator/syscalls/preload:__pkg__"],
)

cc_library(
    name = "os",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//emulator:__subpackages__",
        "//tests/fuzz:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = ["//bazel:fmt"],
)
