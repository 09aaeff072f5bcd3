load("//bazel:rules.bzl", "PER_PACKET", "component", "unit_test")

component(
    name = "process",
    copts = PER_PACKET,
    users = [
        "//emulator/cma",
        "//emulator/kernel/...",
        "//emulator/verbs",
    ],
    deps = [
        "//emulator/check",
        "//emulator/cm",
        "//emulator/memory",
        "//emulator/net",
        "//emulator/registry",
        "//emulator/run",
    ],
)

unit_test(
    name = "answer_wait_test",
    deps = [":process"],
)

unit_test(
    name = "busy_wait_test",
    deps = [":process"],
)

unit_test(
    name = "poll_backoff_test",
    deps = [":process"],
)

unit_test(
    name = "engine_test",
    threads = True,
    deps = [
        "//emulator/cma",
        "//emulator/net:memory_fabric",
        "//emulator/verbs",
    ],
)

unit_test(
    name = "persister_test",
    threads = True,
    deps = [":process"],
)
