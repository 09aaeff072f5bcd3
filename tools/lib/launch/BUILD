load("//bazel:rules.bzl", "component")

exports_files(["valgrind.supp"])

component(
    name = "fault_spec",
    files = [
        "fault_spec",
        "packet_names",
    ],
    users = ["//tests/fuzz"],
    deps = [
        "//emulator/profile",
        "//emulator/run",
        "//tools/lib/text",
    ],
)

component(
    name = "launch",
    users = [
        "//tools/cli",
        "//tools/commands/...",
        "//tools/lib/check",
        "//tools/lib/watch",
    ],
    without = [
        "fault_spec",
        "packet_names",
    ],
    deps = [
        ":fault_spec",
        "//emulator/check:log",
        "//emulator/fabric",
        "//emulator/kernel/sysfs",
        "//emulator/kernel:emulator_api",
        "//emulator/link:frames",
        "//emulator/link:interface",
        "//emulator/run",
        "//provider:release",
        "//tools/lib/profile",
    ],
)
