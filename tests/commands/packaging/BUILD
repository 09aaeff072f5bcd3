load("//tests/harness:program_test.bzl", "program_test")

PACKING = [
    "//tests/commands/setup:recipes",
    "//tools:complete",
    "//tools/dev/packaging:pack",
    "//tools/dev/scripts:layout.sh",
]

program_test(
    name = "container_test",
    data = PACKING + ["//:Containerfile"],
    tags = ["all"],
)

program_test(
    name = "packages_test",
    cpus = 1,
    data = PACKING,
)

program_test(
    name = "reference_test",
    cpus = 1,
    data = ["//tools:complete"],
)
