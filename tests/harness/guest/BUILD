package(default_visibility = ["//tests:__subpackages__"])

exports_files(
    [
        "beside_guest",
        "in_debian_13",
        "run_test",
    ],
    visibility = ["//tests:__subpackages__"],
)

# What those need in turn.
filegroup(
    name = "scripts",
    srcs = [
        "boot",
        "in_debian_13",
        "on_guest",
        "serve_command",
    ],
)
