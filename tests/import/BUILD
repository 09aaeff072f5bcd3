load("//tests/programs:program_test.bzl", "program_test")

program_test(
    name = "import_test",
    cpus = 1,
)
