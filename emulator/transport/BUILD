load("//bazel:rules.bzl", "PER_PACKET", "component")

component(
    name = "counter",
    files = ["counter"],
    users = [
        "//emulator/preload",
        "//emulator/run",
    ],
)

component(
    name = "transport",
    copts = PER_PACKET,
    users = [
        "//emulator/check",
        "//emulator/journal",
        "//emulator/net",
        "//emulator/transport/sim",
        "//emulator/verbs",
    ],
    deps = [
        "//emulator/memory",
        "//emulator/profile",
        "//emulator/wire",
        "//kabi",
    ],
)

filegroup(
    name = "sources",
    srcs = glob(["*.cc"]),
    visibility = ["//emulator/transport/sim:__pkg__"],
)
