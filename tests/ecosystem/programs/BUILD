load("//tests/harness:program_test.bzl", "program_test")

exports_files(["perftest.sh"])

program_test(
    name = "cm_programs_test",
    also_checked = True,
)

program_test(
    name = "ibverbs_utils_test",
    also_checked = True,
)

program_test(
    name = "perftest_test",
    also_checked = True,
    data = ["perftest.sh"],
)

program_test(
    name = "perftest_debian_13_test",
    data = ["perftest.sh"],
    in_debian_13 = True,
    tags = ["all"],
)

program_test(
    name = "cm_namespaces_test",
    cpus = 1,
    tags = ["all"],
)

program_test(
    name = "cm_wire_test",
    cpus = 1,
    tags = ["all"],
)

program_test(
    name = "rdma_core_releases_test",
    tags = ["all"],
)
