# What urxe promises beyond the verbs specification.

load("//tests/support:defs.bzl", "verbs_test")

verbs_test(name = "commands_test")

verbs_test(name = "descriptors_test")

verbs_test(
    name = "fabric_test",
    options = [
        "--explain",
        "--add-device",
        "urxe1:full",
    ],
)

verbs_test(name = "features_test")

verbs_test(
    name = "huge_test",
    # Two at once would need twice the memory.
    tags = ["exclusive"],
)

verbs_test(name = "ioctl_test")

verbs_test(name = "memory_test")

verbs_test(name = "packets_test")

verbs_test(name = "pinning_test")

verbs_test(name = "process_test")

verbs_test(name = "resources_test")
