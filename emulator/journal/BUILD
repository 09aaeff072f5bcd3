load("//bazel:rules.bzl", "component")

component(
    name = "entry",
    files = [
        "inode",
        "journal_entry",
    ],
    users = [
        "//emulator/memory",
        "//tools/commands/crashtest",
    ],
    deps = ["//emulator/wire"],
)

component(
    name = "journal",
    files = ["journal"],
    users = [
        "//emulator/kernel",
        "//emulator/verbs",
    ],
    deps = [
        ":entry",
        "//emulator/memory",
        "//emulator/transport",
    ],
)
