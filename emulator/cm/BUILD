load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "unit_test")

cc_library(
    name = "cm",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//emulator/broker:__pkg__",
        "//emulator/device:__pkg__",
    ],
    deps = ["//emulator/wire"],
)

unit_test(
    name = "manager_test",
    deps = [":cm"],
)
