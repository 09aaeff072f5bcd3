load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX", "component", "unit_test")

component(
    name = "decode",
    users = ["//tests/fuzz"],
    without = ["main"],
    deps = [
        "//emulator/os",
        "//emulator/wire",
        "//bazel:pcap",
    ],
)

cc_binary(
    name = "urxe-decode",
    srcs = ["main.cc"],
    linkopts = STATIC_LIBSTDCXX,
    visibility = ["//tools:__pkg__"],
    deps = [":decode"],
)

unit_test(
    name = "decode_test",
    deps = [":decode"],
)
