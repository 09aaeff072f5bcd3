load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//emulator/broker:__pkg__",
    "//emulator/device:__pkg__",
    "//emulator/fabric:__pkg__",
    "//tools:__subpackages__",
])

cc_library(
    name = "link",
    srcs = [
        "udp_receiver.cc",
        "udp_sender.cc",
        "udp_socket.cc",
    ],
    hdrs = [
        "udp_receiver.h",
        "udp_sender.h",
        "udp_socket.h",
    ],
    deps = [
        "//emulator/os",
        "//emulator/wire",
    ],
)

cc_library(
    name = "interface",
    srcs = ["interface.cc"],
    hdrs = ["interface.h"],
    deps = [
        "//emulator/os",
        "//emulator/wire",
        "@libnl",
    ],
)
