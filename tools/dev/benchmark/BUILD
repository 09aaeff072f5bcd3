load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "program",
    hdrs = ["program.h"],
    deps = ["//bazel:fmt"],
)

cc_binary(
    name = "bare_udp",
    srcs = ["bare_udp.cc"],
    deps = [
        ":program",
        "//bazel:deflate",
    ],
)

cc_binary(
    name = "connections",
    srcs = ["connections.cc"],
    deps = [
        ":program",
        "@ibverbs",
        "@rdmacm",
    ],
)

cc_binary(
    name = "copy",
    srcs = ["copy.cc"],
    deps = [":program"],
)

cc_library(
    name = "device",
    hdrs = [
        "device.h",
        "loop.h",
    ],
    deps = [
        ":program",
        "@ibverbs",
    ],
)

cc_binary(
    name = "fan_out",
    srcs = ["fan_out.cc"],
    visibility = ["//tests/stress:__pkg__"],
    deps = [":device"],
)

cc_binary(
    name = "round_trips",
    srcs = ["round_trips.cc"],
    deps = [
        ":program",
        "//tools/commands/demo:endpoint",
    ],
)

cc_binary(
    name = "scaling",
    srcs = ["scaling.cc"],
    visibility = ["//tests/stress:__pkg__"],
    deps = [
        ":device",
        "//kabi",
    ],
)

cc_binary(
    name = "threads",
    srcs = ["threads.cc"],
    deps = [":device"],
)

cc_binary(
    name = "wake_up",
    srcs = ["wake_up.cc"],
    deps = [":program"],
)
