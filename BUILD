exports_files(
    ["docs/other-software.md"],
    visibility = ["//tests/pyverbs:__pkg__"],
)

exports_files(
    ["docs/testing-a-library.md"],
    visibility = ["//tests/tools:__pkg__"],
)

filegroup(
    name = "manual",
    srcs = [
        "CHANGELOG.md",
        "README.md",
    ] + glob(["docs/*"]),
    visibility = [
        "//tests/packaging:__pkg__",
        "//tests/setup:__pkg__",
    ],
)

exports_files(
    ["Containerfile"],
    visibility = ["//tests/packaging:__pkg__"],
)
