load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX")

exports_files(["valgrind.supp"])

FAULT_SPEC = [
    "fault_spec",
    "packet_names",
]

cc_library(
    name = "fault_spec",
    srcs = [name + ".cc" for name in FAULT_SPEC],
    hdrs = [name + ".h" for name in FAULT_SPEC],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        "//emulator/device:run_state",
        "//emulator/profile",
        "//tools/import",
        "//tools/profile",
    ],
)

cc_library(
    name = "run",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"] + [name + ".cc" for name in FAULT_SPEC],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":fault_spec",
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
    visibility = [
        "//tools:__pkg__",
        "//tools/packaging:__pkg__",
    ],
    deps = [
        ":run",
        "//tools/audit",
        "//tools/conform:command",
        "//tools/crashtest",
        "//tools/ctl",
        "//tools/doctor",
        "//tools/import:command",
        "//tools/matrix",
        "//tools/profile",
    ],
)
