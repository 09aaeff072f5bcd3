load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//tests:__subpackages__"])

exports_files([
    "check-odp.patch",
    "copy.c",
    "failover.cc",
    "log_append.c",
])

cc_binary(
    name = "copy",
    srcs = ["copy.c"],
    deps = ["@ibverbs"],
)

cc_binary(
    name = "log_append",
    srcs = [
        "log.h",
        "log_append.c",
    ],
    deps = [
        "//provider:urxedv",
        "@ibverbs",
        "@rdmacm",
    ],
)

cc_binary(
    name = "log_check",
    srcs = [
        "log.h",
        "log_check.c",
    ],
)

cc_binary(
    name = "failover",
    srcs = ["failover.cc"],
    deps = [
        "@ibverbs",
        "@rdmacm",
    ],
)
