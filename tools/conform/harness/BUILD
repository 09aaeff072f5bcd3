# Black-box tests through libibverbs and librdmacm: those of the suite, and those under //tests.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "joined")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools/conform:__subpackages__",
])

cc_library(
    name = "harness",
    srcs = joined(
        "harness",
        glob(
            ["*.cc"],
            exclude = ["cm.cc"],
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["cm.h"],
    ),
    deps = [
        "//provider:urxedv",
        "@gtest",
    ],
)

# For building it against other releases of rdma-core.
filegroup(
    name = "sources",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["cm.*"],
    ),
)

cc_library(
    name = "cm",
    srcs = ["cm.cc"],
    hdrs = ["cm.h"],
    deps = [
        ":harness",
        "@rdmacm",
    ],
)
