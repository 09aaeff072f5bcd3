# The stock mlx5 provider on the emulated kernel.
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")
load("//tests/harness:verbs_test.bzl", "verbs_test")

verbs_test(
    name = "direct_test",
    options = ["--explain"],
    providers = ["mlx5"],
    deps = ["@mlx5"],
)

cc_binary(
    name = "transcript",
    testonly = True,
    srcs = ["transcript.cc"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = ["//tests/harness"],
)

program_test(
    name = "oracle_test",
    cpus = 1,
    data = [":transcript"],
)

CASES = [
    "cases.sh",
    "//tests/device/profiles:cases.sh",
    "//tests/ecosystem/programs:perftest.sh",
]

program_test(
    name = "programs_test",
    also_checked = True,
    data = CASES + [
        "//tests/ecosystem/middleware:all_reduce",
        "//tests/ecosystem/middleware:ucx.sh",
    ],
)

program_test(
    name = "debian_13_test",
    data = CASES + ["//tests/ecosystem/rpma:cases"],
    in_debian_13 = True,
    tags = ["all"],
)
