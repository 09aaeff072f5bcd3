load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["under_urxe.sh"])

cc_library(
    name = "harness",
    testonly = True,
    srcs = ["provider.cc"],
    hdrs = [
        "harness.h",
        "provider.h",
    ],
    deps = ["//tools/conform/harness"],
    alwayslink = True,
)

cc_library(
    name = "cm",
    testonly = True,
    hdrs = ["cm.h"],
    deps = [
        ":harness",
        "//tools/conform/harness:cm",
    ],
)

cc_library(
    name = "profiles",
    testonly = True,
    srcs = ["profiles.cc"],
    hdrs = ["profiles.h"],
    deps = [":harness"],
)

cc_library(
    name = "rings",
    testonly = True,
    hdrs = ["rings.h"],
    deps = [":harness"],
)

filegroup(
    name = "scripts",
    srcs = [
        "cm_pair.sh",
        "counted.sh",
        "harness.sh",
        "hosts.sh",
        "pair.sh",
        ":hasty_clock.so",
        ":libc_probe",
        ":self_write",
        ":self_write_asan",
        "//tools:dist",
        "//tools/dev/scripts:ports.sh",
    ],
)

cc_binary(
    name = "hasty_clock.so",
    srcs = ["hasty_clock.cc"],
    linkshared = True,
)

cc_binary(
    name = "libc_probe",
    srcs = ["libc_probe.cc"],
)

cc_binary(
    name = "self_write",
    srcs = ["self_write.cc"],
    deps = ["@ibverbs"],
)

cc_binary(
    name = "self_write_asan",
    srcs = ["self_write.cc"],
    copts = ["-fsanitize=address"],
    linkopts = ["-fsanitize=address"],
    deps = ["@ibverbs"],
)
