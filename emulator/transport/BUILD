load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "transport",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//emulator/device:__pkg__",
        "//emulator/transport:__subpackages__",
    ],
    deps = [
        "//emulator/memory",
        "//emulator/profile",
        "//emulator/wire",
        "//kabi",
    ],
)
