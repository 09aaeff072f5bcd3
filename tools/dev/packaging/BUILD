exports_files(
    ["pack"],
    visibility = ["//tests/commands/packaging:__pkg__"],
)

# `urxe` is among the sources, since as a tool it would be built a second time.
[
    genrule(
        name = "fill_" + name,
        srcs = [
            name + ".in",
            "fill",
            "//tools/cli:urxe",
        ],
        outs = [name],
        cmd = "$(location fill) $(location //tools/cli:urxe) <$(location %s.in) >$@" % name,
        visibility = ["//tools:__pkg__"],
    )
    for name in [
        "completion.bash",
        "urxe.1",
        "urxe.pc",
    ]
]
