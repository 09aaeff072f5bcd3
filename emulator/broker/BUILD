load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX")

cc_binary(
    name = "urxe-broker",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    linkopts = STATIC_LIBSTDCXX,
    visibility = ["//tools:__pkg__"],
    deps = [
        "//emulator/cm",
        "//emulator/device:run_state",
        "//emulator/fabric",
        "//emulator/link",
        "//emulator/os",
    ],
)
