exports_files(
    [
        "in_debian_13",
        "run_test",
    ],
    visibility = ["//tests:__subpackages__"],
)
