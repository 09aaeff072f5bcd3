# However a program looks for its device, it finds it.
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/harness:program_test.bzl", "program_test")

package(default_visibility = ["//tests:__subpackages__"])

cc_binary(
    name = "libloopback.so",
    srcs = ["loopback.cc"],
    linkopts = ["-Wl,--as-needed"],
    linkshared = True,
    deps = ["@ibverbs"],
)

cc_binary(
    name = "seeker",
    srcs = ["seeker.cc"],
    linkopts = [
        "-ldl",
        "-pthread",
        "-Wl,--enable-new-dtags,-rpath,$$ORIGIN",
    ],
)

cc_binary(
    name = "static_seeker",
    srcs = ["static_seeker.cc"],
    linkopts = ["-static"],
)

program_test(
    name = "reach_test",
    cpus = 1,
    data = [
        ":libloopback.so",
        ":seeker",
        ":static_seeker",
    ],
)

program_test(
    name = "languages_test",
    data = glob(["languages/*"]) + [":libloopback.so"],
    tags = ["all"],
)
