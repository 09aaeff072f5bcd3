load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "enlist",
    srcs = ["enlist.cc"],
    hdrs = ["enlist.h"],
    visibility = ["//tools/cli:__pkg__"],
    deps = ["//emulator/device:run_state"],
)

cc_library(
    name = "report",
    srcs = [
        "junit.cc",
        "report.cc",
        "signals.cc",
    ],
    hdrs = [
        "junit.h",
        "report.h",
        "signals.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//bazel:pugixml",
        "//emulator/os",
    ],
)

cc_library(
    name = "watch",
    srcs = [
        "findings.cc",
        "offspring.cc",
        "status_line.cc",
        "watched_run.cc",
    ],
    hdrs = [
        "findings.h",
        "offspring.h",
        "status_line.h",
        "watched_run.h",
    ],
    visibility = [
        "//tools/audit:__pkg__",
        "//tools/crashtest:__pkg__",
        "//tools/matrix:__pkg__",
    ],
    deps = [
        ":enlist",
        ":report",
        "//emulator/device:run_state",
        "//emulator/syscalls:emulator_api",
        "//tools/cli:run",
    ],
)
