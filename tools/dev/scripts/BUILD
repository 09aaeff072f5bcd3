exports_files(
    [
        "layout.sh",
        "ports.sh",
    ],
    visibility = ["//tests:__subpackages__"],
)
