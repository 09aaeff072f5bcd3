load("//bazel:rules.bzl", "component")

component(
    name = "report",
    files = [
        "junit",
        "report",
        "signals",
    ],
    users = [
        "//tools/conform",
        "//tools/lib/check",
    ],
    deps = [
        "//bazel:pugixml",
        "//emulator/os",
    ],
)

component(
    name = "watch",
    users = ["//tools/commands/..."],
    without = [
        "junit",
        "report",
        "signals",
    ],
    deps = [
        ":report",
        "//tools/lib/launch",
    ],
)
