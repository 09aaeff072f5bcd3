# What urxe must come through: overload, SIGKILL, other users and other hosts.
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests/harness:program_test.bzl", "program_test")
load("//tests/harness:verbs_test.bzl", "verbs_test")

verbs_test(
    name = "incast_test",
    quick = False,
)

cc_binary(
    name = "killer",
    testonly = True,
    srcs = [
        "killer.cc",
        "phase.h",
    ],
    deps = ["//tests/harness"],
)

cc_binary(
    name = "victim",
    testonly = True,
    srcs = [
        "phase.h",
        "victim.cc",
    ],
    deps = ["//tests/harness:cm"],
)

program_test(
    name = "kill_test",
    data = [
        ":killer",
        ":victim",
    ],
    tags = ["all"],
)

program_test(
    name = "strangers_test",
    cpus = 1,
    tags = ["all"],
)

program_test(
    name = "scaling_test",
    cpus = 1,
    data = [
        "//tools/dev/benchmark:fan_out",
        "//tools/dev/benchmark:scaling",
    ],
)

BAD_NETWORK = ["--fault drop=5%,duplicate=5%,reorder=5%,corrupt=1% --seed 1"]

verbs_test(
    name = "soak_test",
    quick = False,
    options = BAD_NETWORK,
)

sh_test(
    name = "soak_test_shm",
    srcs = ["//tests/harness:under_urxe.sh"],
    args = ["$(location //tools:dist/bin/urxe) urxe --link shm"] + BAD_NETWORK +
           ["-- $(location :soak_test)"],
    data = [
        ":soak_test",
        "//tools:dist",
        "//tools:dist/bin/urxe",
    ],
)
