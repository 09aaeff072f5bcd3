# What the kernel offers beside verbs: RDMA netlink, and a port that follows its interface.

load("//tests/programs:program_test.bzl", "program_test")
load("//tests/support:defs.bzl", "verbs_test")

verbs_test(
    name = "netlink_test",
    options = [
        "--add-device",
        "another:full",
    ],
)

program_test(name = "rdma_test")

program_test(
    name = "port_test",
    tags = ["all"],
)
