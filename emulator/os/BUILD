load("//bazel:rules.bzl", "component")

component(
    name = "annotations",
    files = ["annotations"],
    users = ["//emulator/preload"],
)

component(
    name = "os",
    users = [
        "//emulator/...",
        "//tests/fuzz",
        "//tools/...",
    ],
    deps = ["//bazel:fmt"],
)
