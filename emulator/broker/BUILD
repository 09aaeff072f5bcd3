load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX", "component", "unit_test")

component(
    name = "broker",
    users = [
        "//emulator/net",
        "//tests/fuzz",
    ],
    without = ["main"],
    deps = [
        "//emulator/cm",
        "//emulator/fabric",
        "//emulator/link",
        "//emulator/os",
        "//emulator/run",
    ],
)

cc_binary(
    name = "urxe-broker",
    srcs = ["main.cc"],
    linkopts = STATIC_LIBSTDCXX,
    visibility = ["//tools:__pkg__"],
    deps = [":broker"],
)

unit_test(
    name = "broker_test",
    threads = True,
    deps = [":broker"],
)
