# What the kernel offers beside verbs: RDMA netlink, and a port that follows its interface.
load("//tests/harness:program_test.bzl", "program_test")
load("//tests/harness:verbs_test.bzl", "verbs_test")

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

program_test(
    name = "preload_test",
    cpus = 1,
)

program_test(
    name = "sysfs_test",
    cpus = 1,
)
