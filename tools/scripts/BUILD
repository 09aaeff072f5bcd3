exports_files(
    ["ports.sh"],
    visibility = ["//tests:__subpackages__"],
)
