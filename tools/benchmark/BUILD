load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "bare_udp",
    srcs = ["bare_udp.cc"],
    deps = [
        "//bazel:deflate",
        "//bazel:fmt",
    ],
)

cc_binary(
    name = "connections",
    srcs = ["connections.cc"],
    deps = [
        "//bazel:fmt",
        "@ibverbs",
        "@rdmacm",
    ],
)
