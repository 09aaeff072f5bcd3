load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests/harness:program_test.bzl", "program_test")

DEVIATIONS = glob(["deviations/*.toml"])

cc_binary(
    name = "rigged",
    testonly = True,
    srcs = ["rigged_cases.cc"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = ["//tools/conform"],
)

program_test(
    name = "command_test",
    cpus = 1,
    data = [
        ":rigged",
        "//tests/commands/setup:recipes",
        "//tools:complete",
    ],
)

program_test(
    name = "profiles_test",
    size = "large",
    cpus = 1,
    data = DEVIATIONS + ["//tools:complete"],
)

program_test(
    name = "providers_test",
    cpus = 1,
    data = DEVIATIONS + [
        "providers.sh",
        "//tools:complete",
    ],
)

sh_test(
    name = "quick_test",
    srcs = ["//tests/harness:under_urxe.sh"],
    args = ["$(location //tools:complete/bin/urxe) urxe -- $(location //tools:complete/bin/urxe) conform"],
    data = [
        "//tools:complete",
        "//tools:complete/bin/urxe",
    ],
    # providers_test has the same.
    tags = [
        "manual",
        "quick",
    ],
)

program_test(
    name = "rdma_core_releases_test",
    size = "large",
    cpus = 1,
    data = DEVIATIONS + [
        "plain_verbs_test.cc",
        "providers.sh",
        "//tools:complete",
        "//tools/conform/harness:sources",
    ],
    tags = ["all"],
)

# Also as a target, for the lint.
cc_binary(
    name = "plain_verbs",
    testonly = True,
    srcs = ["plain_verbs_test.cc"],
    deps = ["//tools/conform/harness"],
)

# Emulated, it takes several minutes.
program_test(
    name = "linux_rxe_test",
    size = "large",
    cpus = 1,
    data = ["//tools:complete"],
    in_guest = True,
    tags = ["manual"],
)
