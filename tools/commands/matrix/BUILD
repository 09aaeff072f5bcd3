load("//bazel:rules.bzl", "component")

component(
    name = "matrix",
    users = ["//tools/cli"],
    deps = [
        "//bazel:json",
        "//tools/lib/check",
        "//tools/lib/launch",
        "//tools/lib/profile",
        "//tools/lib/watch",
    ],
)
