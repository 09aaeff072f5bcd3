load("//bazel:rules.bzl", "component")

component(
    name = "doctor",
    users = ["//tools/cli"],
    deps = [
        "//emulator/link",
        "//provider:release",
        "//tools/lib/launch",
    ],
)
