# Several devices and ports, InfiniBand, and what a host's processes share.
load("//tests/harness:verbs_test.bzl", "verbs_test")

[verbs_test(
    name = name,
    quick = False,
    deps = ["//tests/device/faults:ctl"],
) for name in [
    "infiniband_test",
    "nics_test",
    "sharing_test",
]]
