# What urxe's connection manager promises beyond Linux's.

load("//tests/harness:verbs_test.bzl", "verbs_test")

verbs_test(name = "commands_test")

verbs_test(
    name = "loopback_test",
    options = ["--explain"],
    deps = ["//tests/harness:cm"],
)

verbs_test(
    name = "packets_test",
    deps = ["//tests/harness:cm"],
)

verbs_test(
    name = "process_test",
    quick = False,
    deps = ["//tests/harness:cm"],
)
