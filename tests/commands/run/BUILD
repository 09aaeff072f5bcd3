load("//tests/harness:program_test.bzl", "program_test")

program_test(
    name = "cm_lifetime_test",
    cpus = 1,
)

program_test(
    name = "command_line_test",
    cpus = 1,
)

program_test(
    name = "host_device_test",
    cpus = 1,
    in_guest = True,
    tags = ["all"],
)

program_test(name = "lifetime_test")

program_test(
    name = "namespaces_test",
    tags = ["all"],
)
