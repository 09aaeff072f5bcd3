load("//bazel:rules.bzl", "component")

component(
    name = "profile",
    users = [
        "//emulator/...",
        "//tools/...",
    ],
    deps = [
        "//emulator/os",
        "//emulator/wire",
        "//kabi",
    ],
)
