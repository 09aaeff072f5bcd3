load("//tests/support:defs.bzl", "verbs_test")

verbs_test(
    name = "ordering_test",
    options = [
        "--fault",
        "ordering",
    ],
)
