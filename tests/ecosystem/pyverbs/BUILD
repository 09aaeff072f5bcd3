load("//tests/harness:program_test.bzl", "program_test")

[
    program_test(
        name = "debian_%d_test" % release,
        cpus = 1,
        data = glob([
            "*.py",
            "*.txt",
        ]) + ["//:docs/other-software.md"],
        in_debian_13 = release == 13,
        script = "pyverbs_test.sh",
        tags = ["all"],
    )
    for release in [
        12,
        13,
    ]
]
