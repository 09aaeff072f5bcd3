# Rules of the connection manager that hold on any RoCE device under Linux.

load("//tests/support:defs.bzl", "verbs_test")

[
    verbs_test(
        name = name,
        deps = ["//tests/cm"],
    )
    for name in [
        "address_test",
        "channel_test",
        "connection_test",
        "datagram_test",
        "lifetime_test",
        "state_test",
    ]
]

verbs_test(name = "commands_test")
