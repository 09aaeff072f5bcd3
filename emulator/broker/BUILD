load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX", "unit_test")

cc_library(
    name = "broker",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "main.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        "//emulator/cm",
        "//emulator/device:run_state",
        "//emulator/fabric",
        "//emulator/link",
        "//emulator/os",
    ],
)

cc_binary(
    name = "urxe-broker",
    srcs = ["main.cc"],
    linkopts = STATIC_LIBSTDCXX,
    visibility = ["//tools:__pkg__"],
    deps = [":broker"],
)

unit_test(
    name = "broker_test",
    deps = [":broker"],
)
