load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")

filegroup(
    name = "recipes",
    srcs = [
        "recipes.sh",
        "//:manual",
    ],
    visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "meagre_sockets.so",
    srcs = ["meagre_sockets.cc"],
    linkshared = True,
)

program_test(
    name = "doctor_test",
    cpus = 1,
    data = [
        "findings.sh",
        ":meagre_sockets.so",
    ],
)

program_test(
    name = "doctor_privileged_test",
    cpus = 1,
    data = ["findings.sh"],
    tags = ["all"],
)

program_test(
    name = "env_test",
    cpus = 1,
    data = [":recipes"],
)

program_test(
    name = "getting_started_test",
    cpus = 1,
    data = [":recipes"],
)

program_test(
    name = "links_test",
    size = "small",
    cpus = 1,
    data = [
        "//:manual",
        "//examples:copy.c",
        "//examples:failover.cc",
        "//examples:log_append.c",
    ],
)

program_test(
    name = "runners_test",
    cpus = 1,
    data = [
        ":recipes",
        "//bazel:offline.bzl",
    ],
)
