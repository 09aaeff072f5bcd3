load("@rules_cc//cc:defs.bzl", "cc_binary")
load(":program_test.bzl", "program_test")

filegroup(
    name = "harness",
    srcs = [
        "cm_pair.sh",
        "counted.sh",
        "harness.sh",
        "hosts.sh",
        "pair.sh",
        ":hasty_clock.so",
        ":libc_probe",
        ":self_write",
        ":self_write_asan",
        "//tools:dist",
        "//tools/scripts:ports.sh",
    ],
    visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "hasty_clock.so",
    srcs = ["hasty_clock.cc"],
    linkshared = True,
)

cc_binary(
    name = "libc_probe",
    srcs = ["libc_probe.cc"],
)

cc_binary(
    name = "self_write",
    srcs = ["self_write.cc"],
    deps = ["@ibverbs"],
)

cc_binary(
    name = "self_write_asan",
    srcs = ["self_write.cc"],
    copts = ["-fsanitize=address"],
    linkopts = ["-fsanitize=address"],
    deps = ["@ibverbs"],
)

program_test(
    name = "cm_lifetime_test",
    cpus = 1,
)

program_test(name = "cm_programs_test")

program_test(
    name = "command_line_test",
    cpus = 1,
)

program_test(name = "ibverbs_utils_test")

program_test(name = "lifetime_test")

program_test(
    name = "perftest_test",
    data = ["perftest.sh"],
)

program_test(
    name = "perftest_debian_13_test",
    data = ["perftest.sh"],
    in_debian_13 = True,
    tags = ["all"],
)

program_test(
    name = "preload_test",
    cpus = 1,
)

program_test(
    name = "scaling_test",
    cpus = 1,
    data = ["//tools/benchmark:scaling"],
)

program_test(
    name = "sysfs_test",
    cpus = 1,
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
    name = "host_device_test",
    cpus = 1,
    in_guest = True,
    tags = ["all"],
)

program_test(
    name = "namespaces_test",
    tags = ["all"],
)

program_test(
    name = "rdma_core_releases_test",
    tags = ["all"],
)
