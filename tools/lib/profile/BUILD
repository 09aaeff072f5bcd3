load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "component", "unit_test")

# In the order of `urxe profile list`.
BUILT_INS = [
    "full",
    "minimal",
    "connectx-3",
    "connectx-5",
    "connectx-6",
    "connectx-6-ib",
    "e810",
    "efa",
    "mana",
    "hns",
    "hns-6.1",
    "siw",
    "rxe-5.15",
    "rxe-6.1",
    "rxe-6.2",
    "rxe-odp",
    "unordered-only",
]

genrule(
    name = "built_ins",
    srcs = ["built_in/%s.toml" % name for name in BUILT_INS],
    outs = ["built_ins.inc"],
    cmd = """for file in $(SRCS); do
      printf '{"%s", R"toml(%s)toml"},\\n' "$$(basename "$$file" .toml)" "$$(cat "$$file")"
    done > $@""",
)

cc_library(
    name = "built_ins_text",
    textual_hdrs = ["built_ins.inc"],
)

component(
    name = "profile",
    users = [
        "//tests/fuzz",
        "//tools/...",
    ],
    deps = [
        ":built_ins_text",
        "//emulator/os",
        "//emulator/profile",
        "//tools/lib/text",
    ],
)

unit_test(
    name = "profile_test",
    data = glob(["*/*.toml"]),
    deps = [
        ":profile",
        "//tools/commands/profile",
    ],
)
