load("//bazel:rules.bzl", "component", "unit_test")

component(
    name = "cma",
    users = [
        "//emulator/kernel/ucma",
        "//emulator/process",
    ],
    deps = [
        "//emulator/link:interface",
        "//emulator/process",
    ],
)

unit_test(
    name = "cm_attributes_test",
    deps = [
        ":cma",
        "//emulator/cm",
        "//emulator/wire/testdata:captures",
    ],
)
