"""Shell tests that run real programs under the installed layout."""

load("@rules_shell//shell:sh_test.bzl", "sh_test")

def program_test(
        name,
        script = None,
        data = [],
        tags = [],
        cpus = 2,
        size = "medium",
        also_checked = False,
        in_debian_13 = False,
        in_guest = False,
        beside_guest = False):
    """The cases of a shell script.

    Args:
      name: of the test.
      script: NAME.sh by default.
      data: files besides the harness.
      tags: of the test.
      cpus: that it keeps busy. A server and a client that both spin need two.
      size: of the test, which sets its timeout.
      also_checked: add NAME_checked, whose pairs run under `urxe check` and must have no finding.
      in_debian_13: run in the Debian 13 root, on this machine's kernel.
      in_guest: run in that root under QEMU.
      beside_guest: run in that root, in a network namespace that a tap joins to the guest.
    """
    script = script or name + ".sh"
    launcher = None
    if in_debian_13:
        launcher = "//tests/harness/guest:in_debian_13"
    if in_guest:
        launcher = "//tests/harness/guest:run_test"
    if beside_guest:
        launcher = "//tests/harness/guest:beside_guest"
    if in_guest or beside_guest:
        data = data + ["//tests/harness/guest:scripts"]
    for subcommand in ["run", "check"] if also_checked else ["run"]:
        sh_test(
            name = name + ("_checked" if subcommand == "check" else ""),
            srcs = [launcher or script],
            args = ["$(rootpath %s)" % script] if launcher else [],
            data = data + [script, "//tests/harness:scripts"],
            env = {"URXE_TEST_SUBCOMMAND": subcommand},
            size = size,
            # The sandbox has one user only, so root could not become an ordinary one in it.
            tags = tags + ["no-sandbox", "cpu:%d" % cpus],
        )
