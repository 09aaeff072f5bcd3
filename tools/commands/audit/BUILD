load("//bazel:rules.bzl", "component")

component(
    name = "audit",
    users = ["//tools/cli"],
    deps = [
        "//bazel:json",
        "//tools/lib/launch",
        "//tools/lib/profile",
        "//tools/lib/watch",
    ],
)
