# What urxe promises beyond the verbs specification.
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tests/harness:verbs_test.bzl", "verbs_test")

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
    quick = False,
    # Two at once would need twice the memory.
    tags = ["exclusive"],
)

verbs_test(name = "ioctl_test")

verbs_test(name = "memory_test")

verbs_test(name = "packets_test")

cc_binary(
    name = "libbystander.so",
    srcs = [
        "bystander.cc",
        "bystander.h",
    ],
    linkshared = True,
)

cc_library(
    name = "bystander",
    srcs = [":libbystander.so"],
    hdrs = ["bystander.h"],
)

verbs_test(
    name = "pinning_test",
    deps = [":bystander"],
)

verbs_test(name = "process_test")

verbs_test(
    name = "resources_test",
    quick = False,
)

verbs_test(name = "shards_test")

verbs_test(
    name = "shm_test",
    options = [
        "--link",
        "shm",
    ],
    deps = [
        "//tests/harness:profiles",
        "//tests/harness:rings",
    ],
)

verbs_test(
    name = "ordering_test",
    options = [
        "--fault",
        "ordering",
    ],
)
