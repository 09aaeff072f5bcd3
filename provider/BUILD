load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET", "guest_library", "joined")

exports_files(["urxedv.h"])

# Included as <infiniband/urxedv.h>, as it is once installed.
cc_library(
    name = "urxedv",
    hdrs = ["urxedv.h"],
    include_prefix = "infiniband",
    strip_include_prefix = "/provider",
    visibility = ["//visibility:public"],
    deps = ["@ibverbs"],
)

cc_library(
    name = "release",
    hdrs = ["release.h"],
    visibility = [
        "//tools/commands/doctor:__pkg__",
        "//tools/lib/launch:__pkg__",
    ],
)

guest_library(
    name = "liburxe-provider.so",
    srcs = joined(
        "provider",
        glob(["*.cc"]),
    ) + glob(["*.h"]),
    copts = PER_PACKET,
    exports = "exports.lds",
    visibility = ["//tools:__pkg__"],
    deps = ["//kabi"],
)
