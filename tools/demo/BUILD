load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "urxe-demo",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//tools:__pkg__"],
    deps = [
        "//bazel:fmt",
        "//provider:urxedv",
    ],
)
