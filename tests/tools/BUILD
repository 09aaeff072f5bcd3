load("//tests/programs:program_test.bzl", "program_test")

program_test(
    name = "audit_test",
    cpus = 1,
    data = ["//examples:copy"],
)

program_test(
    name = "guide_test",
    cpus = 1,
    data = [
        "//:docs/testing-a-library.md",
        "//examples:check-odp.patch",
        "//examples:copy.c",
    ],
)

program_test(
    name = "matrix_test",
    cpus = 1,
    data = ["//examples:copy"],
)
