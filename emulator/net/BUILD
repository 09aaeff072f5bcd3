load("//bazel:rules.bzl", "PER_PACKET", "component")

component(
    name = "net",
    copts = PER_PACKET,
    users = ["//emulator/process"],
    deps = [
        "//emulator/fabric",
        "//emulator/link",
        "//emulator/run",
        "//emulator/transport",
    ],
)
