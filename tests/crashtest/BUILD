load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/programs:program_test.bzl", "program_test")

cc_binary(
    name = "scribe",
    testonly = True,
    srcs = ["scribe.cc"],
    linkstatic = True,
    deps = ["//tests/support"],
)

program_test(
    name = "crashtest_test",
    cpus = 1,
    data = [
        ":scribe",
        "//examples:log_append",
        "//examples:log_check",
    ],
)
