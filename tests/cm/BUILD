load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "cm",
    testonly = True,
    srcs = ["harness.cc"],
    hdrs = ["harness.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tests/support",
        "@rdmacm",
    ],
)
