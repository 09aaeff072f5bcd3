# Black-box tests of --fault and `urxe ctl`.
load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests/harness:program_test.bzl", "program_test")
load("//tests/harness:verbs_test.bzl", "verbs_test")

cc_library(
    name = "ctl",
    testonly = True,
    hdrs = ["ctl.h"],
    visibility = ["//tests/device/nics:__pkg__"],
    deps = [
        "//tests/harness:cm",
        "//tests/harness:profiles",
    ],
)

verbs_test(
    name = "packet_faults_test",
    deps = [
        ":ctl",
        "//tests/harness:rings",
    ],
)

verbs_test(
    name = "call_faults_test",
    deps = [":ctl"],
)

verbs_test(
    name = "outages_test",
    quick = False,
    deps = [":ctl"],
)

program_test(name = "command_test")
