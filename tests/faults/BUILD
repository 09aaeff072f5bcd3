# Black-box tests of --fault and `urxe ctl`.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests/programs:program_test.bzl", "program_test")
load("//tests/support:defs.bzl", "verbs_test")

cc_library(
    name = "ctl",
    testonly = True,
    hdrs = ["ctl.h"],
    deps = [
        "//tests/cm",
        "//tests/profiles:harness",
    ],
)

verbs_test(
    name = "packet_faults_test",
    deps = [":ctl"],
)

verbs_test(
    name = "call_faults_test",
    deps = [":ctl"],
)

verbs_test(
    name = "outages_test",
    deps = [":ctl"],
)

BAD_NETWORK = ["--fault drop=5%,duplicate=5%,reorder=5%,corrupt=1% --seed 1"]

verbs_test(
    name = "soak_test",
    options = BAD_NETWORK,
)

sh_test(
    name = "soak_test_shm",
    srcs = ["//tests/support:under_urxe.sh"],
    args = ["$(location //tools:dist/bin/urxe) urxe --link shm"] + BAD_NETWORK +
           ["-- $(location :soak_test)"],
    data = [
        ":soak_test",
        "//tools:dist",
        "//tools:dist/bin/urxe",
    ],
)

program_test(name = "command_test")
