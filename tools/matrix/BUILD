load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "matrix",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//bazel:json",
        "//emulator/profile",
        "//tools/cli:run",
        "//tools/profile",
        "//tools/watch",
    ],
)
