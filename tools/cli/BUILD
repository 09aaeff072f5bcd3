load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX")

exports_files(["valgrind.supp"])

cc_library(
    name = "run",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//tests/fuzz:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//emulator/device:run_state",
        "//emulator/fabric",
        "//emulator/link:frames",
        "//emulator/link:interface",
        "//emulator/profile",
        "//emulator/syscalls:emulator_api",
        "//emulator/syscalls:sysfs",
        "//tools/import",
        "//tools/profile",
        "//tools/watch:enlist",
    ],
)

cc_binary(
    name = "urxe",
    srcs = ["main.cc"],
    linkopts = STATIC_LIBSTDCXX,
    visibility = ["//tools:__pkg__"],
    deps = [
        ":run",
        "//tools/audit",
        "//tools/crashtest",
        "//tools/ctl",
        "//tools/import:command",
        "//tools/matrix",
        "//tools/profile",
    ],
)
