load("//bazel:rules.bzl", "PER_PACKET", "component", "unit_test")

component(
    name = "link",
    copts = PER_PACKET,
    files = [
        "shm_*",
        "udp_*",
    ],
    users = [
        "//emulator/broker",
        "//emulator/fabric",
        "//emulator/net",
        "//tools/commands/doctor",
    ],
    deps = [
        ":frames",
        "//emulator/os",
        "//emulator/wire",
    ],
)

# What does not depend on how packets travel.
component(
    name = "frames",
    files = [
        "capture",
        "fault_queue",
        "frame",
        "sent_frames",
    ],
    users = [
        "//emulator/run",
        "//tools/lib/launch",
    ],
    deps = [
        "//emulator/os",
        "//emulator/wire",
    ],
)

component(
    name = "interface",
    files = [
        "interface",
        "netlink",
        "route",
    ],
    users = [
        "//emulator/cma",
        "//tools/lib/launch",
    ],
    deps = [
        "//emulator/os",
        "//emulator/wire",
        "@libnl",
    ],
)

unit_test(
    name = "shm_ring_test",
    deps = [":link"],
)

unit_test(
    name = "udp_test",
    deps = [":link"],
)
