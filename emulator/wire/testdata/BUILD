load("@rules_cc//cc:defs.bzl", "cc_library")

filegroup(
    name = "recorded",
    srcs = glob(["*.pcap"]),
    visibility = ["//tests/commands/capture:__pkg__"],
)

cc_library(
    name = "captures",
    testonly = True,
    srcs = ["captures.cc"],
    hdrs = ["captures.h"],
    data = [":recorded"],
    visibility = ["//emulator:__subpackages__"],
    deps = [
        "//emulator/wire",
        "//bazel:pcap",
    ],
)
