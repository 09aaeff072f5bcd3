load("//bazel:rules.bzl", "component", "unit_test")

component(
    name = "model",
    files = [
        "cut",
        "history",
        "plan",
        "ranges",
        "replay",
    ],
    users = [],
    deps = [
        "//emulator/journal:entry",
        "//emulator/os",
        "//emulator/profile",
    ],
)

component(
    name = "crashtest",
    users = ["//tools/cli"],
    without = [
        "cut",
        "history",
        "plan",
        "ranges",
        "replay",
    ],
    deps = [
        ":model",
        "//tools/lib/launch",
        "//tools/lib/watch",
    ],
)

unit_test(
    name = "model_test",
    deps = [":model"],
)
