load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "endpoint",
    srcs = ["endpoint.cc"],
    hdrs = ["endpoint.h"],
    visibility = ["//tools/dev/benchmark:__pkg__"],
    deps = ["//provider:urxedv"],
)

cc_binary(
    name = "urxe-demo",
    srcs = ["main.cc"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":endpoint",
        "//bazel:fmt",
    ],
)
