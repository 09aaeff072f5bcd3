load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["under_urxe.sh"])

cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//tools/conform/harness"],
    alwayslink = True,
)
