load("//bazel:rules.bzl", "component")

component(
    name = "ctl",
    users = ["//tools/cli"],
    deps = [
        "//emulator/registry",
        "//tools/lib/launch",
    ],
)
