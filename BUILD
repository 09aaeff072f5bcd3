exports_files(
    ["docs/other-software.md"],
    visibility = ["//tests/pyverbs:__pkg__"],
)
