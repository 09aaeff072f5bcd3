"""Stand-ins for the repositories that Bazel would otherwise download."""

def _stub_impl(ctx):
    ctx.file("BUILD", "")
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)

_stub = repository_rule(_stub_impl, attrs = {"files": attr.string_dict()})

def _forward(rules):
    return "".join(["def %s(**kw):\n    native.%s(**kw)\n" % (r, r) for r in rules])

def offline_repositories():
    """Declares rule repositories that forward to Bazel's built-in rules."""
    _stub(name = "rules_cc", files = {
        "cc/BUILD": "",
        "cc/defs.bzl": _forward(["cc_binary", "cc_library", "cc_test", "cc_proto_library", "cc_toolchain", "cc_toolchain_suite"]),
    })
    _stub(name = "remote_coverage_tools", files = {
        "BUILD": "[filegroup(name = n, visibility = ['//visibility:public']) for n in ['coverage_report_generator', 'lcov_merger']]",
    })
    _stub(name = "rules_java", files = {
        "java/BUILD": "",
        "java/defs.bzl": _forward(["java_binary", "java_import", "java_library", "java_runtime", "java_toolchain"]),
    })
    _stub(name = "rules_shell", files = {
        "shell/BUILD": "",
        "shell/sh_test.bzl": _forward(["sh_test"]),
    })
    _stub(name = "bazel_skylib", files = {"bzl_library.bzl": "def bzl_library(**kw):\n    pass\n"})
