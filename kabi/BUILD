load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "kabi",
    hdrs = glob(["*.h"]),
    visibility = [
        "//emulator/device:__pkg__",
        "//emulator/memory:__pkg__",
        "//emulator/profile:__pkg__",
        "//emulator/syscalls:__subpackages__",
        "//emulator/transport:__pkg__",
        "//provider:__pkg__",
        "//tools:__subpackages__",
    ],
)
