load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "STATIC_LIBSTDCXX")

exports_files(["valgrind.supp"])

cc_binary(
    name = "urxe",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    linkopts = STATIC_LIBSTDCXX,
    visibility = ["//tools:__pkg__"],
    deps = [
        "//emulator/device:run_state",
        "//emulator/fabric",
        "//emulator/link:interface",
        "//emulator/profile",
        "//emulator/syscalls:emulator_api",
        "//emulator/syscalls:sysfs",
    ],
)
