load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")

cc_binary(
    name = "stumble",
    testonly = True,
    srcs = ["stumble.cc"],
    deps = ["@ibverbs"],
)

program_test(
    name = "audit_test",
    cpus = 1,
    data = [
        ":stumble",
        "//examples:copy",
    ],
)

program_test(
    name = "guide_test",
    cpus = 1,
    data = [
        "//:docs/testing-a-library.md",
        "//examples:check-odp.patch",
        "//examples:copy.c",
    ],
)

program_test(
    name = "matrix_test",
    cpus = 1,
    data = [
        ":stumble",
        "//examples:copy",
    ],
)
