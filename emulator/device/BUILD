load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET", "unit_test")

RUN_STATE = [
    "fault.h",
    "faults.*",
    "gid_table.h",
    "outages.h",
    "port_events.*",
    "refusals.*",
    "run_state.*",
]

CENSUS = [
    "census.*",
    "records.*",
]

cc_library(
    name = "run_state",
    srcs = glob(
        RUN_STATE,
        exclude = ["*.h"],
    ),
    hdrs = glob(
        RUN_STATE,
        exclude = ["*.cc"],
    ),
    visibility = [
        "//emulator/broker:__pkg__",
        "//emulator/syscalls:__pkg__",
        "//tests/fuzz:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//emulator/link:frames",
        "//emulator/os",
        "//emulator/profile",
        "//emulator/transport",
        "//emulator/wire",
    ],
)

cc_library(
    name = "census",
    srcs = glob(
        CENSUS,
        exclude = ["*.h"],
    ),
    hdrs = glob(
        CENSUS,
        exclude = ["*.cc"],
    ),
    visibility = ["//tools/ctl:__pkg__"],
    deps = [
        ":run_state",
        "//emulator/fabric",
    ],
)

cc_library(
    name = "inode",
    hdrs = ["inode.h"],
    visibility = ["//tools/crashtest:__pkg__"],
)

cc_library(
    name = "device",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"] + RUN_STATE + CENSUS,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = RUN_STATE + CENSUS,
    ),
    copts = PER_PACKET,
    visibility = [
        "//emulator/syscalls:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        ":census",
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

unit_test(
    name = "lingering_test",
    deps = [":device"],
)

unit_test(
    name = "patience_test",
    deps = [":device"],
)
