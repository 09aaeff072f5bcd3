load("//bazel:rules.bzl", "PER_PACKET", "component", "unit_test")

component(
    name = "wire",
    copts = PER_PACKET,
    users = [
        "//emulator/...",
        "//tools/...",
    ],
    deps = ["//bazel:deflate"],
)

unit_test(
    name = "wire_test",
    deps = [
        ":wire",
        "//emulator/wire/testdata:captures",
    ],
)
