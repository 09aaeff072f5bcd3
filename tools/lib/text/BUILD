load("//bazel:rules.bzl", "component")

component(
    name = "text",
    users = ["//tools/..."],
    without = ["nearest"],
    deps = [
        ":nearest",
        "//bazel:toml",
        "//emulator/os",
    ],
)

# Apart, because .bazelrc has flags for it.
component(
    name = "nearest",
    files = ["nearest"],
    users = [],
    deps = ["//emulator/os"],
)
