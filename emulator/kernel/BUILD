load("//bazel:rules.bzl", "PER_PACKET", "component", "guest_library", "unit_test")

component(
    name = "emulator_api",
    files = [
        "emulator_api",
        "file_identity",
        "reach",
    ],
    users = [
        "//emulator/kernel/sysfs",
        "//emulator/preload",
        "//tests/fuzz",
        "//tools/...",
    ],
    deps = ["//kabi"],
)

component(
    name = "file",
    copts = PER_PACKET,
    files = [
        "entry",
        "file",
        "file_table",
    ],
    users = ["//emulator/kernel/..."],
    deps = [
        ":emulator_api",
        "//emulator/os",
    ],
)

component(
    name = "kernel",
    alwayslink = True,
    files = [
        "emulator",
        "library_calls",
        "memory_calls",
        "own_descriptors",
    ],
    users = ["//tests/fuzz"],
    deps = [
        ":file",
        "//emulator/journal",
        "//emulator/kernel/mlx5",
        "//emulator/kernel/nldev",
        "//emulator/kernel/sysfs",
        "//emulator/kernel/ucma",
        "//emulator/kernel/uverbs",
    ],
)

unit_test(
    name = "entry_test",
    deps = [":file"],
)

guest_library(
    name = "liburxe-emulator.so",
    srcs = [
        "libnl_streams.cc",
        "operator_new.cc",
    ],
    exports = "exports.lds",
    linkopts = ["-Wl,--wrap=stdout,--wrap=stderr"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":kernel",
        "//emulator/os",
    ],
)
