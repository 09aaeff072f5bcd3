load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "rigged",
    testonly = True,
    srcs = ["rigged_cases.cc"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = ["//tools/conform"],
)
