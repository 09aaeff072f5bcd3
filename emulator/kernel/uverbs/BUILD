load("//bazel:rules.bzl", "PER_PACKET", "component")

component(
    name = "uverbs",
    copts = PER_PACKET,
    users = [
        "//emulator/kernel",
        "//emulator/kernel/mlx5",
    ],
    deps = [
        "//emulator/kernel:file",
        "//emulator/verbs",
    ],
)
