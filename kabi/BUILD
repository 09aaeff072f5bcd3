load("//bazel:rules.bzl", "component")

component(
    name = "kabi",
    users = [
        "//emulator/...",
        "//provider",
        "//tools/...",
    ],
)
