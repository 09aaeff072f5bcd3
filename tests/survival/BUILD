# What urxe must come through: overload, SIGKILL, other users and other hosts.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/programs:program_test.bzl", "program_test")
load("//tests/support:defs.bzl", "verbs_test")

verbs_test(name = "incast_test")

cc_binary(
    name = "killer",
    testonly = True,
    srcs = [
        "killer.cc",
        "phase.h",
    ],
    deps = ["//tests/support"],
)

cc_binary(
    name = "victim",
    testonly = True,
    srcs = [
        "phase.h",
        "victim.cc",
    ],
    deps = ["//tests/cm"],
)

program_test(
    name = "kill_test",
    data = [
        ":killer",
        ":victim",
    ],
    tags = ["all"],
)

program_test(
    name = "strangers_test",
    cpus = 1,
    tags = ["all"],
)
