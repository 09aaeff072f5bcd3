load("//bazel:rules.bzl", "component")

component(
    name = "env",
    users = ["//tools/cli"],
    deps = ["//tools/lib/launch"],
)
