exports_files(
    ["run_test"],
    visibility = ["//tests:__subpackages__"],
)
