load("//bazel:rules.bzl", "component")

component(
    name = "registry",
    users = [
        "//emulator/kernel/nldev",
        "//emulator/process",
        "//tools/commands/ctl",
    ],
    deps = [
        "//emulator/fabric",
        "//emulator/run",
    ],
)
