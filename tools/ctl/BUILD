load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "ctl",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//emulator/device:census",
        "//emulator/profile",
        "//tools/cli:run",
    ],
)
