# What urxe's connection manager promises beyond Linux's.

load("//tests/support:defs.bzl", "verbs_test")

verbs_test(name = "commands_test")

verbs_test(
    name = "loopback_test",
    options = ["--explain"],
    deps = ["//tests/cm"],
)

verbs_test(
    name = "packets_test",
    deps = ["//tests/cm"],
)

verbs_test(
    name = "process_test",
    deps = ["//tests/cm"],
)
