# `urxe cluster` and `urxe on`.
load("//tests/harness:program_test.bzl", "program_test")

[program_test(
    name = name,
    data = ["cluster.sh"] + data,
) for name, data in {
    "failures_test": ["//examples:failover"],
    "hosts_test": [],
    "programs_test": [
        "//tests/ecosystem/middleware:all_reduce",
        "//tests/ecosystem/middleware:all_reduce_mpich",
    ],
    "topology_test": [],
}.items()]
