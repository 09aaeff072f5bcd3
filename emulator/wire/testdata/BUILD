load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "captures",
    testonly = True,
    srcs = ["captures.cc"],
    hdrs = ["captures.h"],
    data = glob(["*.pcap"]),
    visibility = ["//emulator:__subpackages__"],
    deps = [
        "//emulator/wire",
        "@pcap",
    ],
)
