load("//tests/harness:program_test.bzl", "program_test")

FRAGMENTS = [
    "fragments.c",
    "fragments.sh",
    "mistakes.md",
    "//:docs/check.md",
]

program_test(
    name = "kinds_test",
    cpus = 1,
    data = FRAGMENTS,
)

program_test(
    name = "reports_test",
    cpus = 1,
    data = FRAGMENTS,
)
