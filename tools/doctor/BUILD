load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "doctor",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//emulator/link",
        "//emulator/syscalls:emulator_api",
        "//provider:release",
        "//tools/cli:run",
    ],
)
