exports_files(
    [
        "common.sh",
        "layout.sh",
        "packages.sh",
        "ports.sh",
    ],
    visibility = ["//tests:__subpackages__"],
)
