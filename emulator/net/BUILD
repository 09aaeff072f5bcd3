load("//bazel:rules.bzl", "PER_PACKET", "component", "unit_test")

component(
    name = "net",
    copts = PER_PACKET,
    users = ["//emulator/process"],
    without = ["memory_fabric"],
    deps = [
        "//emulator/fabric",
        "//emulator/link",
        "//emulator/run",
        "//emulator/transport",
    ],
)

component(
    name = "memory_fabric",
    testonly = True,
    files = ["memory_fabric"],
    users = ["//emulator/..."],
    deps = [
        ":net",
        "//emulator/broker",
    ],
)

unit_test(
    name = "pacer_test",
    deps = [":net"],
)
