load("//bazel:rules.bzl", "PER_PACKET", "component", "unit_test")

component(
    name = "verbs",
    copts = PER_PACKET,
    users = [
        "//emulator/kernel/...",
        "//emulator/process",
        "//tests/fuzz",
    ],
    deps = [
        "//emulator/journal",
        "//emulator/memory",
        "//emulator/process",
        "//emulator/transport",
    ],
)

unit_test(
    name = "verbs_test",
    threads = True,
    deps = [
        ":verbs",
        "//emulator/net:memory_fabric",
    ],
)
