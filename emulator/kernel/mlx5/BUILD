# The kernel's driver and the adapter, as the stock mlx5 provider knows them.
load("//bazel:rules.bzl", "PER_PACKET", "component")

component(
    name = "wqe",
    copts = PER_PACKET,
    files = ["wqe"],
    users = ["//tests/fuzz"],
    deps = [
        "//emulator/os",
        "//emulator/wire",
        "//kabi",
    ],
)

component(
    name = "mlx5",
    copts = PER_PACKET,
    users = ["//emulator/kernel"],
    without = ["wqe"],
    deps = [
        ":wqe",
        "//emulator/kernel/uverbs",
    ],
)
