load("//bazel:rules.bzl", "component")

component(
    name = "run",
    users = [
        "//emulator/...",
        "//tests/fuzz",
        "//tools/...",
    ],
    deps = [
        "//emulator/link:frames",
        "//emulator/os",
        "//emulator/profile",
        "//emulator/transport:counter",
        "//emulator/wire",
    ],
)
