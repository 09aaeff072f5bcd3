load("//bazel:rules.bzl", "component", "unit_test")

component(
    name = "import",
    users = ["//tests/fuzz"],
    without = ["command"],
    deps = [
        "//kabi",
        "//tools/lib/profile",
    ],
)

component(
    name = "command",
    files = ["command"],
    users = ["//tools/cli"],
    deps = [":import"],
)

unit_test(
    name = "import_test",
    deps = [
        ":import",
        "//tools/commands/profile",
    ],
)
