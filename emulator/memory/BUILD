load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET", "unit_test")

cc_library(
    name = "journal_entry",
    hdrs = ["journal_entry.h"],
    visibility = ["//tools/crashtest:__pkg__"],
)

cc_library(
    name = "memory",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = PER_PACKET,
    visibility = [
        "//emulator/device:__pkg__",
        "//emulator/syscalls:__pkg__",
        "//emulator/transport:__pkg__",
    ],
    deps = [
        "//emulator/os",
        "//emulator/profile",
        "//kabi",
    ],
)

unit_test(
    name = "memory_test",
    deps = [":memory"],
)
