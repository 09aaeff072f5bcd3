load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET", "unit_test")

cc_library(
    name = "wire",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = PER_PACKET,
    visibility = [
        "//emulator/broker:__pkg__",
        "//emulator/cm:__pkg__",
        "//emulator/device:__pkg__",
        "//emulator/link:__pkg__",
        "//emulator/transport:__pkg__",
        "//emulator/wire/testdata:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = ["//bazel:deflate"],
)

unit_test(
    name = "wire_test",
    deps = [
        ":wire",
        "//emulator/wire/testdata:captures",
    ],
)
