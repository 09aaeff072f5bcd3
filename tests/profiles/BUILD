# Black-box tests of what a profile makes of the device.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests/programs:program_test.bzl", "program_test")
load("//tests/support:defs.bzl", "verbs_test")

cc_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.cc"],
    hdrs = ["harness.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support"],
)

verbs_test(
    name = "built_in_test",
    deps = [":harness"],
)

verbs_test(
    name = "capabilities_test",
    deps = [":harness"],
)

verbs_test(
    name = "settings_test",
    deps = [
        ":harness",
        "//tests/cm",
    ],
)

program_test(
    name = "programs_test",
    cpus = 1,
    data = ["cases.sh"],
)

program_test(
    name = "programs_debian_13_test",
    data = [
        "cases.sh",
        "//tests/rpma:cases",
    ],
    in_debian_13 = True,
    tags = ["all"],
)
