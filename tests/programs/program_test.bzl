"""Shell tests that run real programs under the installed layout."""

load("@rules_shell//shell:sh_test.bzl", "sh_test")

def program_test(name, data = [], tags = [], in_guest = False):
    """The cases of NAME.sh, run on this machine or in the QEMU guest."""
    script = name + ".sh"
    sh_test(
        name = name,
        srcs = ["//tests/guest:run_test" if in_guest else script],
        args = ["$(rootpath %s)" % script] if in_guest else [],
        data = data + [script, "//tests/programs:harness"],
        size = "medium",
        # The sandbox has one user only, so root could not become an ordinary one in it.
        # A server and a client both spin.
        tags = tags + ["no-sandbox", "cpu:2"],
    )
