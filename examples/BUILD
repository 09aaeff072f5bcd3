load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//tests/tools:__pkg__"])

exports_files([
    "check-odp.patch",
    "copy.c",
])

cc_binary(
    name = "copy",
    srcs = ["copy.c"],
    deps = ["@ibverbs"],
)
