# Black-box tests of what a profile makes of the device.
load("//tests/harness:program_test.bzl", "program_test")
load("//tests/harness:verbs_test.bzl", "verbs_test")

exports_files(["cases.sh"])

verbs_test(
    name = "built_in_test",
    deps = ["//tests/harness:profiles"],
)

verbs_test(
    name = "capabilities_test",
    deps = ["//tests/harness:profiles"],
)

verbs_test(
    name = "settings_test",
    deps = [
        "//tests/harness:profiles",
        "//tests/harness:cm",
    ],
)

program_test(
    name = "programs_test",
    cpus = 1,
    data = ["cases.sh"],
)

program_test(
    name = "programs_debian_13_test",
    data = [
        "cases.sh",
        "//tests/ecosystem/rpma:cases",
    ],
    in_debian_13 = True,
    tags = ["all"],
)
