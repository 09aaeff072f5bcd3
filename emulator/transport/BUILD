load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET", "unit_test")

cc_library(
    name = "counter",
    hdrs = ["counter.h"],
    visibility = ["//emulator/syscalls/preload:__pkg__"],
)

cc_library(
    name = "transport",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = PER_PACKET,
    visibility = [
        "//emulator/device:__pkg__",
        "//emulator/transport:__subpackages__",
    ],
    deps = [
        "//emulator/memory",
        "//emulator/profile",
        "//emulator/wire",
        "//kabi",
    ],
)

filegroup(
    name = "sources",
    srcs = glob(["*.cc"]),
    visibility = ["//emulator/transport/sim:__pkg__"],
)

unit_test(
    name = "bad_input_test",
    deps = ["//emulator/transport/sim:bench"],
)

unit_test(
    name = "requester_test",
    deps = ["//emulator/transport/sim:bench"],
)

unit_test(
    name = "responder_test",
    deps = ["//emulator/transport/sim:bench"],
)

unit_test(
    name = "simulation_test",
    deps = ["//emulator/transport/sim:scenario"],
)

unit_test(
    name = "unreliable_test",
    deps = ["//emulator/transport/sim:bench"],
)
