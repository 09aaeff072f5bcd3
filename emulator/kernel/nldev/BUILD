load("//bazel:rules.bzl", "component")

component(
    name = "nldev",
    users = ["//emulator/kernel"],
    deps = [
        "//emulator/kernel:file",
        "//emulator/memory",
        "//emulator/process",
        "//emulator/registry",
        "@libnl",
    ],
)
