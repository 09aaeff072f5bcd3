# Rules of verbs that hold on any correct RoCE device.

load("//tests/support:defs.bzl", "verbs_test")

# Also run against other releases of rdma-core.
QUICK_TESTS = [
    "completion_test",
    "errors_test",
    "flush_test",
    "objects_test",
    "queue_pair_test",
    "registration_test",
    "shared_receive_test",
    "transfer_test",
    "unreliable_test",
    "window_test",
]

[verbs_test(name = name) for name in QUICK_TESTS]

verbs_test(name = "edge_cases_test")

verbs_test(
    name = "huge_test",
    # Two at once would need twice the memory.
    tags = ["exclusive"],
)

sh_test(
    name = "rdma_core_releases_test",
    size = "large",
    srcs = ["rdma_core_releases_test.sh"],
    args = [
        "$(location //tests/support:under_urxe.sh)",
        "$(location //tools:dist/bin/urxe)",
        "$(location edge_cases_test.cc)",
    ] + ["$(location :%s)" % name for name in QUICK_TESTS],
    data = QUICK_TESTS + [
        "edge_cases_test.cc",
        "//tests/support:sources",
        "//tests/support:under_urxe.sh",
        "//tools:dist",
        "//tools:dist/bin/urxe",
    ],
    tags = ["all"],
)
