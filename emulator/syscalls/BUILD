load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET", "guest_library")

cc_library(
    name = "emulator_api",
    hdrs = [
        "emulator_api.h",
        "file_identity.h",
    ],
    visibility = [
        "//emulator/syscalls/preload:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = ["//kabi"],
)

cc_library(
    name = "sysfs",
    srcs = ["sysfs.cc"],
    hdrs = ["sysfs.h"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":emulator_api",
        "//emulator/device:run_state",
        "//kabi",
    ],
)

cc_library(
    name = "syscalls",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "emulator_api.h",
            "file_identity.h",
            "operator_new.cc",
            "sysfs.*",
        ],
    ),
    copts = PER_PACKET,
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        ":emulator_api",
        ":sysfs",
        "//emulator/device",
        "//emulator/memory",
        "//kabi",
        "@libnl",
    ],
    alwayslink = True,
)

guest_library(
    name = "liburxe-emulator.so",
    srcs = ["operator_new.cc"],
    exports = "exports.lds",
    visibility = ["//tools:__pkg__"],
    deps = [
        ":syscalls",
        "//emulator/os",
    ],
)
