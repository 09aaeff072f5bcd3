load("//bazel:rules.bzl", "component")

component(
    name = "check",
    users = ["//tools/cli"],
    deps = [
        "//bazel:json",
        "//tools/lib/check",
        "//tools/lib/launch",
        "//tools/lib/watch",
    ],
)
