load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")

cc_binary(
    name = "scribe",
    testonly = True,
    srcs = ["scribe.cc"],
    linkstatic = True,
    deps = ["//tests/harness"],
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
