load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:rules.bzl", "component", "unit_test")

package(default_testonly = True)

WORLD = [
    "buffer",
    "clock",
    "journal",
    "link",
    "node",
    "random",
]

# A clock, a link and hosts for the transport.
component(
    name = "world",
    files = WORLD,
    users = [],
    deps = ["//emulator/transport"],
)

component(
    name = "scenario",
    users = [],
    without = WORLD + [
        "bench",
        "simulate",
    ],
    deps = [":world"],
)

cc_binary(
    name = "simulate",
    srcs = ["simulate.cc"],
    deps = [":scenario"],
)

cc_library(
    name = "bench",
    srcs = ["bench.cc"],
    hdrs = ["bench.h"],
    deps = [":world"],
)

# One bug of each kind: in the responder, in the requester, and one that only makes it slow.
PLANTED = {
    "atomic": "A duplicate atomic runs again",
    "read": "An ACK completes a READ whose response was lost",
    "slow": "After one timeout, packets go one by one",
}

[
    (
        genrule(
            name = "plant_" + name,
            srcs = [
                "plant",
                "planted_bugs.sh",
                "//emulator/transport:sources",
            ],
            outs = ["transport_with_%s_bug.cc" % name],
            cmd = "$(location plant) '%s' >$@" % bug,
        ),
        # The linker then needs nothing from the sound transport's library.
        cc_binary(
            name = "simulate_%s_bug" % name,
            srcs = [
                "simulate.cc",
                "transport_with_%s_bug.cc" % name,
            ],
            copts = [
                "-O0",
                "-U_FORTIFY_SOURCE",
            ],
            deps = [":scenario"],
        ),
    )
    for name, bug in PLANTED.items()
]

sh_test(
    name = "planted_bugs_test",
    srcs = ["planted_bugs_test.sh"],
    args = ["$(location :simulate_%s_bug)" % name for name in PLANTED],
    data = [":simulate_%s_bug" % name for name in PLANTED] + [
        "planted_bugs.sh",
        "//emulator/transport:sources",
    ],
)

unit_test(
    name = "bad_input_test",
    deps = [":bench"],
)

unit_test(
    name = "requester_test",
    deps = [":bench"],
)

unit_test(
    name = "responder_test",
    deps = [":bench"],
)

unit_test(
    name = "simulation_test",
    quick = False,
    deps = [":scenario"],
)

unit_test(
    name = "unreliable_test",
    deps = [":bench"],
)
