# The libraries through which most programs reach RDMA.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")

exports_files(["ucx.sh"])

cc_binary(
    name = "all_reduce",
    srcs = ["all_reduce.cc"],
    local_defines = ["OMPI_SKIP_MPICXX"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@mpi"],
)

cc_binary(
    name = "all_reduce_mpich",
    srcs = ["all_reduce.cc"],
    local_defines = ["MPICH_SKIP_MPICXX"],
    visibility = ["//tests/commands/cluster:__pkg__"],
    deps = ["@mpich"],
)

program_test(
    name = "libfabric_test",
    also_checked = True,
    tags = ["all"],
)

program_test(
    name = "ucx_test",
    also_checked = True,
    data = [
        "ucx.sh",
        ":all_reduce",
    ],
)
