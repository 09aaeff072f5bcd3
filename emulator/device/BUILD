load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "unit_test")

cc_library(
    name = "run_state",
    srcs = [
        "faults.cc",
        "last_refusal.cc",
        "port_events.cc",
        "run_state.cc",
    ],
    hdrs = [
        "faults.h",
        "gid_table.h",
        "last_refusal.h",
        "port_events.h",
        "run_state.h",
    ],
    visibility = [
        "//emulator/broker:__pkg__",
        "//emulator/syscalls:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//emulator/os",
        "//emulator/profile",
        "//emulator/transport",
        "//emulator/wire",
    ],
)

cc_library(
    name = "device",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "faults.cc",
            "last_refusal.cc",
            "port_events.cc",
            "run_state.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "faults.h",
            "gid_table.h",
            "last_refusal.h",
            "port_events.h",
            "run_state.h",
        ],
    ),
    visibility = ["//emulator/syscalls:__pkg__"],
    deps = [
        ":run_state",
        "//emulator/cm",
        "//emulator/fabric",
        "//emulator/link",
        "//emulator/link:interface",
        "//emulator/memory",
        "//emulator/transport",
        "//kabi",
    ],
)

unit_test(
    name = "device_test",
    deps = [":device"],
)

unit_test(
    name = "cm_terms_test",
    deps = [
        ":device",
        "//emulator/cm",
        "//emulator/wire/testdata:captures",
    ],
)
