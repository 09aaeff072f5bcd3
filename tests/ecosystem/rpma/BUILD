load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")

PROGRAMS = {
    "every_operation": "@rpma",
    "suspect": "@ibverbs",
}

# Only the program is instrumented, as for a user of urxe.
BUILDS = {
    "": [],
    "_asan": ["-fsanitize=address"],
    "_tsan": ["-fsanitize=thread"],
}

[
    cc_binary(
        name = program + suffix,
        srcs = [
            program + ".cc",
            "require.h",
        ],
        copts = flags + ["-g1"],
        linkopts = flags,
        deps = [library],
    )
    for program, library in PROGRAMS.items()
    for suffix, flags in BUILDS.items()
]

filegroup(
    name = "cases",
    srcs = ["cases.sh"] + [program + suffix for program in PROGRAMS for suffix in BUILDS],
    visibility = ["//tests/device:__subpackages__"],
)

program_test(
    name = "librpma_1_2_test",
    also_checked = True,
    data = [":cases"],
)

program_test(
    name = "librpma_1_3_test",
    data = [":cases"],
    in_debian_13 = True,
    tags = ["all"],
)

program_test(
    name = "tools_test",
    cpus = 1,
    data = [":cases"],
)
