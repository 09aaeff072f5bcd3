load("//bazel:rules.bzl", "PER_PACKET", "component")

component(
    name = "uverbs",
    copts = PER_PACKET,
    users = ["//emulator/kernel"],
    deps = [
        "//emulator/kernel:file",
        "//emulator/verbs",
    ],
)
