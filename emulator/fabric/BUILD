load("//bazel:rules.bzl", "PER_PACKET", "component")

component(
    name = "fabric",
    copts = PER_PACKET,
    users = [
        "//emulator/broker",
        "//emulator/check",
        "//emulator/net",
        "//emulator/process",
        "//emulator/registry",
        "//tools/lib/launch",
    ],
    deps = [
        "//emulator/link",
        "//emulator/os",
        "//emulator/run",
    ],
)
