load("//bazel:rules.bzl", "component", "unit_test")

component(
    name = "cm",
    users = [
        "//emulator/broker",
        "//emulator/cma",
        "//emulator/process",
    ],
    deps = [
        "//emulator/os",
        "//emulator/wire",
    ],
)

unit_test(
    name = "manager_test",
    deps = [":cm"],
)
