load("//bazel:rules.bzl", "component")

component(
    name = "profile",
    users = [
        "//tests/fuzz",
        "//tools/cli",
        "//tools/commands/import",
        "//tools/lib/profile",
    ],
    deps = ["//tools/lib/profile"],
)
