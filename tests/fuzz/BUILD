load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "fuzz_test")

# All of this needs --config=fuzz, so wildcards leave it out.
package(default_testonly = True)

cc_library(
    name = "target",
    srcs = ["target.cc"],
    hdrs = [
        "input.h",
        "target.h",
    ],
    tags = ["manual"],
    deps = ["//emulator/os"],
    alwayslink = True,
)

cc_library(
    name = "host",
    srcs = [
        "arena.cc",
        "host.cc",
        "lockstep.cc",
        "peer.cc",
    ],
    hdrs = [
        "arena.h",
        "host.h",
        "lockstep.h",
        "peer.h",
    ],
    linkopts = ["-Wl,--wrap=" + symbol for symbol in [
        "getentropy",
        "poll",
        "ppoll",
        "recvmsg",
        "sched_yield",
        "__cxa_begin_catch",
        "_ZN4urxe16StartQuietThreadEPKcSt8functionIFvvEE",
        "_ZNSt6chrono3_V212steady_clock3nowEv",
    ]],
    tags = ["manual"],
    deps = [
        ":target",
        "//emulator/broker",
        "//emulator/kernel",
    ],
    alwayslink = True,
)

cc_library(
    name = "station",
    srcs = [
        "station.cc",
        "verbs.cc",
        "work.cc",
        "zones.cc",
    ],
    hdrs = [
        "station.h",
        "verbs.h",
        "work.h",
        "zones.h",
    ],
    tags = ["manual"],
    deps = [":host"],
)

fuzz_test(
    name = "packets",
    deps = [":station"],
)

fuzz_test(
    name = "rings",
    deps = [":station"],
)

fuzz_test(
    name = "uverbs",
    srcs = [
        "uverbs_commands.cc",
        "uverbs_commands.h",
        "uverbs_methods.cc",
    ],
    deps = [":station"],
)

cc_library(
    name = "cm",
    srcs = [
        "cm_messages.cc",
        "cm_program.cc",
    ],
    hdrs = [
        "cm_messages.h",
        "cm_program.h",
    ],
    tags = ["manual"],
    deps = [":host"],
)

cc_library(
    name = "nldev_requests",
    srcs = ["nldev_requests.cc"],
    hdrs = ["nldev_requests.h"],
    tags = ["manual"],
    deps = [":host"],
)

fuzz_test(
    name = "mads",
    deps = [":cm"],
)

fuzz_test(
    name = "ucma",
    deps = [":cm"],
)

fuzz_test(
    name = "netlink",
    deps = [
        ":nldev_requests",
        ":station",
    ],
)

fuzz_test(
    name = "broker",
    deps = [
        ":cm",
        ":nldev_requests",
    ],
)

fuzz_test(
    name = "listings",
    deps = [
        "//tools/commands/import",
        "//tools/commands/profile",
    ],
)

fuzz_test(
    name = "fault_specs",
    deps = [
        "//emulator/run",
        "//tools/lib/launch:fault_spec",
    ],
)

fuzz_test(
    name = "suppressions",
    deps = ["//tools/lib/check:suppressions"],
)

fuzz_test(
    name = "descriptions",
    deps = ["//tools/commands/cluster:description"],
)

fuzz_test(
    name = "programs",
    deps = ["//emulator/kernel:emulator_api"],
)

fuzz_test(
    name = "captures",
    deps = ["//tools/commands/decode"],
)

fuzz_test(
    name = "wqes",
    deps = ["//emulator/kernel/mlx5:wqe"],
)

test_suite(
    name = "fuzz",
    tags = ["manual"],
    tests = [
        ":broker",
        ":captures",
        ":descriptions",
        ":fault_specs",
        ":listings",
        ":mads",
        ":netlink",
        ":packets",
        ":programs",
        ":rings",
        ":suppressions",
        ":ucma",
        ":uverbs",
        ":wqes",
    ],
)
