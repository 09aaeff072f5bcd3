# urxe against Linux's rxe.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")

cc_binary(
    name = "every_opcode",
    testonly = True,
    srcs = ["every_opcode_test.cc"],
    deps = ["//tests/harness"],
)

program_test(
    name = "linux_rxe_test",
    beside_guest = True,
    data = [
        "sides.sh",
        ":every_opcode",
    ],
    tags = ["all"],
)
