load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:rules.bzl", "unit_test")

package(default_testonly = True)

# A clock, a link and hosts for the transport.
cc_library(
    name = "world",
    srcs = [
        "buffer.cc",
        "clock.cc",
        "link.cc",
        "node.cc",
    ],
    hdrs = [
        "buffer.h",
        "clock.h",
        "journal.h",
        "link.h",
        "node.h",
        "random.h",
    ],
    deps = ["//emulator/transport"],
)

cc_library(
    name = "scenario",
    srcs = [
        "effects.cc",
        "effects.h",
        "inbox.cc",
        "inbox.h",
        "list.cc",
        "list.h",
        "pauses.h",
        "scenario.cc",
        "script.cc",
        "script.h",
        "stream.cc",
        "stream.h",
    ],
    hdrs = ["scenario.h"],
    deps = [":world"],
)

cc_binary(
    name = "simulate",
    srcs = ["simulate.cc"],
    deps = [":scenario"],
)

cc_library(
    name = "bench",
    srcs = ["bench.cc"],
    hdrs = ["bench.h"],
    deps = [":world"],
)

sh_test(
    name = "planted_bugs_test",
    size = "small",
    srcs = ["planted_bugs_test.sh"],
    data = [
        "planted_bugs.sh",
        "//emulator/transport:sources",
    ],
)

unit_test(
    name = "bad_input_test",
    deps = [":bench"],
)

unit_test(
    name = "requester_test",
    deps = [":bench"],
)

unit_test(
    name = "responder_test",
    deps = [":bench"],
)

unit_test(
    name = "simulation_test",
    deps = [":scenario"],
)

unit_test(
    name = "unreliable_test",
    deps = [":bench"],
)
