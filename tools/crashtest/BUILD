load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "unit_test")

cc_library(
    name = "model",
    srcs = [
        "cut.cc",
        "history.cc",
        "plan.cc",
        "ranges.cc",
        "replay.cc",
    ],
    hdrs = [
        "cut.h",
        "history.h",
        "plan.h",
        "ranges.h",
        "replay.h",
    ],
    deps = [
        "//emulator/memory:journal_entry",
        "//emulator/os",
    ],
)

cc_library(
    name = "crashtest",
    srcs = [
        "checker.cc",
        "command.cc",
        "examination.cc",
        "image.cc",
        "report.cc",
    ],
    hdrs = [
        "checker.h",
        "command.h",
        "examination.h",
        "image.h",
        "options.h",
        "report.h",
    ],
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        ":model",
        "//emulator/device:inode",
        "//tools/cli:run",
        "//tools/watch",
    ],
)

unit_test(
    name = "model_test",
    deps = [":model"],
)
