load("//bazel:rules.bzl", "guest_library")

guest_library(
    name = "liburxe-preload.so",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["library_hooks.cc"],
    ),
    # Fortification would define some of the functions that this library defines.
    copts = [
        "-U_FORTIFY_SOURCE",
        "-fno-exceptions",
    ],
    exports = "exports.lds",
    # One hook calls another directly. A sanitizer that is linked into the program would come
    # between them, and call the first again.
    linkopts = ["-Wl,-Bsymbolic-functions"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//emulator/os:annotations",
        "//emulator/kernel:emulator_api",
        "//emulator/run:counter_files",
        "//kabi",
    ],
)

guest_library(
    name = "liburxe-check.so",
    srcs = [
        "hook.h",
        "library_hooks.cc",
    ],
    copts = ["-fno-exceptions"],
    exports = "exports.lds",
    visibility = ["//tools:__pkg__"],
    deps = ["//emulator/kernel:emulator_api"],
)
