load("//tests/support:defs.bzl", "verbs_test")

verbs_test(
    name = "shm_test",
    options = [
        "--link",
        "shm",
    ],
    deps = ["//tests/profiles:harness"],
)
