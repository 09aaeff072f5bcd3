load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "enlist",
    srcs = ["enlist.cc"],
    hdrs = ["enlist.h"],
    visibility = ["//tools/cli:__pkg__"],
    deps = ["//emulator/device:run_state"],
)
