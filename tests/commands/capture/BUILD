load("//tests/harness:program_test.bzl", "program_test")

RECORDED = ["//emulator/wire/testdata:recorded"]

program_test(
    name = "files_test",
    cpus = 1,
    data = RECORDED,
)

program_test(
    name = "pcap_test",
    data = ["captures.sh"],
)

program_test(
    name = "wireshark_test",
    data = RECORDED + [
        "captures.sh",
        "compare.pl",
        "fields.txt",
    ],
    tags = ["all"],
)
