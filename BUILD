exports_files(
    ["docs/check.md"],
    visibility = ["//tests/commands/check:__pkg__"],
)

exports_files(
    ["docs/other-software.md"],
    visibility = ["//tests/ecosystem/pyverbs:__pkg__"],
)

exports_files(
    ["docs/testing-a-library.md"],
    visibility = ["//tests/commands/matrix:__pkg__"],
)

filegroup(
    name = "manual",
    srcs = [
        "CHANGELOG.md",
        "README.md",
    ] + glob(["docs/*"]),
    visibility = [
        "//tests/commands/packaging:__pkg__",
        "//tests/commands/setup:__pkg__",
    ],
)

exports_files(
    ["Containerfile"],
    visibility = ["//tests/commands/packaging:__pkg__"],
)
