# What urxe must come through: overload, SIGKILL, other users and other hosts.

load("//tests/programs:program_test.bzl", "program_test")
load("//tests/support:defs.bzl", "verbs_test")

verbs_test(name = "incast_test")

program_test(
    name = "strangers_test",
    cpus = 1,
    tags = ["all"],
)
