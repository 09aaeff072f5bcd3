exports_files(
    ["docs/other-software.md"],
    visibility = ["//tests/pyverbs:__pkg__"],
)

exports_files(
    ["docs/testing-a-library.md"],
    visibility = ["//tests/tools:__pkg__"],
)
