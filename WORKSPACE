workspace(name = "urxe")

load("//bazel:offline.bzl", "offline_repositories")
load("//bazel:pkg_config.bzl", "pkg_config")

offline_repositories()

pkg_config(
    name = "gtest",
    modules = ["gmock_main"],
)

pkg_config(
    name = "ibverbs",
    modules = ["libibverbs"],
)

pkg_config(
    name = "libnl",
    modules = ["libnl-route-3.0"],
    static = True,
)

pkg_config(
    name = "mlx5",
    modules = ["libmlx5"],
)

pkg_config(
    name = "rdmacm",
    modules = ["librdmacm"],
)

pkg_config(
    name = "rpma",
    modules = ["librpma"],
)

pkg_config(
    name = "mpich",
    modules = ["mpich"],
)

pkg_config(
    name = "mpi",
    modules = ["ompi-c"],
)
