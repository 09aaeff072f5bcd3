load("//bazel:rules.bzl", "PER_PACKET", "component", "unit_test")

LOG = [
    "finding_log",
    "kind",
]

component(
    name = "log",
    files = LOG,
    users = [
        "//tests/fuzz",
        "//tools/...",
    ],
)

component(
    name = "check",
    copts = PER_PACKET,
    users = ["//emulator/process"],
    without = LOG,
    deps = [
        ":log",
        "//bazel:xxh3",
        "//emulator/fabric",
        "//emulator/transport",
    ],
)

unit_test(
    name = "check_test",
    deps = [":check"],
)
