load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX", "unit_test")

cc_library(
    name = "decode",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "main.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-lz"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//emulator/os",
        "//emulator/wire",
        "@pcap",
    ],
)

cc_binary(
    name = "urxe-decode",
    srcs = ["main.cc"],
    linkopts = STATIC_LIBSTDCXX,
    visibility = ["//tools:__pkg__"],
    deps = [":decode"],
)

unit_test(
    name = "decode_test",
    deps = [":decode"],
)
