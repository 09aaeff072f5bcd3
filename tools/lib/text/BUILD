load("//bazel:rules.bzl", "component")

component(
    name = "text",
    users = ["//tools/..."],
    deps = [
        "//bazel:toml",
        "//emulator/os",
    ],
)
