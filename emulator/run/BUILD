load("//bazel:rules.bzl", "component")

component(
    name = "run",
    users = [
        "//emulator/...",
        "//tests/fuzz",
        "//tools/...",
    ],
    without = ["counter_files"],
    deps = [
        ":counter_files",
        "//emulator/link:frames",
        "//emulator/os",
        "//emulator/profile",
        "//emulator/wire",
    ],
)

# Apart, for the preloaded library.
component(
    name = "counter_files",
    files = ["counter_files"],
    users = ["//emulator/preload"],
    deps = ["//emulator/transport:counter"],
)
