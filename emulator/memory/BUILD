load("//bazel:rules.bzl", "PER_PACKET", "component", "unit_test")

component(
    name = "memory",
    copts = PER_PACKET,
    users = [
        "//emulator/journal",
        "//emulator/kernel/...",
        "//emulator/process",
        "//emulator/transport",
        "//emulator/verbs",
    ],
    deps = [
        "//emulator/journal:entry",
        "//emulator/os",
        "//emulator/profile",
        "//kabi",
    ],
)

unit_test(
    name = "memory_test",
    threads = True,
    deps = [":memory"],
)
