load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "component", "unit_test")

genrule(
    name = "gpu_node",
    srcs = ["gpu.toml"],
    outs = ["gpu.inc"],
    cmd = """{ printf 'R"toml('; cat $<; echo ')toml"'; } >$@""",
)

cc_library(
    name = "built_in",
    textual_hdrs = ["gpu.inc"],
)

component(
    name = "description",
    files = ["description"],
    users = ["//tests/fuzz"],
    deps = [
        ":built_in",
        "//tools/lib/launch",
        "//tools/lib/profile",
        "//tools/lib/text",
    ],
)

component(
    name = "cluster",
    users = ["//tools/cli"],
    without = ["description"],
    deps = [":description"],
)

unit_test(
    name = "description_test",
    deps = [":description"],
)
