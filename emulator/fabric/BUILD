load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET")

cc_library(
    name = "fabric",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = PER_PACKET,
    visibility = [
        "//emulator/broker:__pkg__",
        "//emulator/device:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//emulator/link",
        "//emulator/os",
    ],
)
