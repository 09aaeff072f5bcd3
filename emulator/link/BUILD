load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "PER_PACKET", "unit_test")

package(default_visibility = [
    "//emulator/broker:__pkg__",
    "//emulator/device:__pkg__",
    "//emulator/fabric:__pkg__",
    "//tools:__subpackages__",
])

cc_library(
    name = "link",
    srcs = glob(
        [
            "shm_*.cc",
            "udp_*.cc",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob([
        "shm_*.h",
        "udp_*.h",
    ]),
    copts = PER_PACKET,
    deps = [
        ":frames",
        "//emulator/os",
        "//emulator/wire",
    ],
)

# What does not depend on how packets travel.
cc_library(
    name = "frames",
    srcs = [
        "capture.cc",
        "faulty_lane.cc",
        "sent_frames.cc",
    ],
    hdrs = [
        "capture.h",
        "faulty_lane.h",
        "frame.h",
        "sent_frames.h",
    ],
    deps = [
        "//emulator/os",
        "//emulator/wire",
    ],
)

cc_library(
    name = "interface",
    srcs = [
        "interface.cc",
        "netlink.cc",
        "netlink.h",
        "route.cc",
    ],
    hdrs = [
        "interface.h",
        "route.h",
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
