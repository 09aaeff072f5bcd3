load("//bazel:rules.bzl", "component")

component(
    name = "sysfs",
    users = [
        "//emulator/kernel",
        "//tools/lib/launch",
    ],
    deps = [
        "//emulator/kernel:emulator_api",
        "//emulator/run",
    ],
)
