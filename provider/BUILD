load("@rules_cc//cc:defs.bzl", "cc_library")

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
