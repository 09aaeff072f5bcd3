load("//bazel:rules.bzl", "component")

component(
    name = "ucma",
    users = ["//emulator/kernel"],
    deps = [
        "//emulator/cma",
        "//emulator/kernel:file",
        "//emulator/memory",
    ],
)
