load("//tests/harness:program_test.bzl", "program_test")

PACKING = [
    "//tests/commands/setup:recipes",
    "//tools:complete",
    "//tools/dev/packaging:pack",
    "//tools/dev/scripts:common.sh",
    "//tools/dev/scripts:layout.sh",
    "//tools/dev/scripts:packages.sh",
]

program_test(
    name = "container_test",
    data = PACKING + ["//:Containerfile"],
    tags = ["all"],
)

program_test(
    name = "distributions_test",
    data = ["trial.sh"],
    # Bazel does not see the packages change.
    tags = [
        "all",
        "external",
    ],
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
