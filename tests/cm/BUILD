load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "cm",
    testonly = True,
    hdrs = ["harness.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tests/support",
        "//tools/conform/harness:cm",
    ],
)
