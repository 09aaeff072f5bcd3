load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "unit_test")

# In the order of `urxe profile list`.
BUILT_INS = [
    "full",
    "minimal",
    "connectx-3",
    "connectx-5",
    "connectx-6",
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
    name = "files",
    srcs = [
        "small_file.cc",
        "toml_file.cc",
    ],
    hdrs = [
        "small_file.h",
        "toml_file.h",
    ],
    visibility = ["//tools/conform:__pkg__"],
    deps = [
        "//bazel:toml",
        "//emulator/os",
    ],
)

cc_library(
    name = "profile",
    srcs = [
        "built_ins.inc",
        "document.cc",
        "keys.cc",
        "load.cc",
        "nearest.cc",
        "report.cc",
        "settings.cc",
    ],
    hdrs = [
        "document.h",
        "keys.h",
        "load.h",
        "nearest.h",
        "report.h",
        "settings.h",
    ],
    visibility = [
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":files",
        "//emulator/os",
        "//emulator/profile",
    ],
)

unit_test(
    name = "profile_test",
    data = glob(["*/*.toml"]),
    deps = [":profile"],
)
