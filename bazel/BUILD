load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

# System libraries that are linked so that an installation does not need them.

cc_library(
    name = "deflate",
    linkopts = ["-l:libdeflate.a"],
)

cc_library(
    name = "fmt",
    srcs = ["fmt.cc"],
)
