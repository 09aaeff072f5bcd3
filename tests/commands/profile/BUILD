load("//tests/harness:program_test.bzl", "program_test")

program_test(
    name = "command_test",
    cpus = 1,
)

program_test(
    name = "import_test",
    cpus = 1,
)
