load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(["offline.bzl"])

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

# For tools/lint, which needs each source's own command.
config_setting(
    name = "separate",
    define_values = {"sources": "separate"},
)

config_setting(
    name = "portable",
    define_values = {"build": "portable"},
)

# System libraries that are linked so that an installation does not need them.

cc_library(
    name = "deflate",
    linkopts = ["-l:libdeflate.a"],
)

cc_library(
    name = "fmt",
    srcs = ["fmt.cc"],
)

# Only headers.
cc_library(name = "json")

# Static only for packages. Debian 13's archive lacks some of its own objects.
cc_library(
    name = "dw",
    linkopts = select({
        ":portable": ["-l:lib%s.a" % name for name in [
            "dw",
            "elf",
            "z",
            "lzma",
            "bz2",
            "zstd",
        ]],
        "//conditions:default": ["-ldw"],
    }),
)

# Only for reading files. Its live captures would need D-Bus, and so are left without a definition.
cc_library(
    name = "pcap",
    linkopts = [
        "-l:libpcap.a",
        "-l:libz.a",
        "-Wl,--defsym=dbus_create=0,--defsym=dbus_findalldevs=0",
    ],
)

cc_library(
    name = "pugixml",
    linkopts = ["-l:libpugixml.a"],
)

cc_library(
    name = "toml",
    srcs = ["toml.cc"],
    defines = [
        "TOML_ENABLE_FORMATTERS=0",
        "TOML_EXCEPTIONS=0",
        "TOML_HEADER_ONLY=0",
        "TOML_MAX_NESTED_VALUES=8",
    ],
)

[
    cc_library(
        name = "xxh3_" + name.lower(),
        srcs = [
            "xxh3.cc",
            "xxh3.h",
        ],
        copts = [
            "-DURXE_XXH3=Xxh3" + name,
            "-O3",
            flag,
            "-w",  # gcc 12 warns about its own intrinsics.
        ],
        tags = ["manual"],
    )
    for name, flag in [
        ("Avx2", "-mavx2"),
        ("Avx512", "-mavx512f"),
    ]
]

cc_library(
    name = "xxh3",
    srcs = ["xxh3.cc"],
    hdrs = ["xxh3.h"],
    copts = ["-O3"],
    deps = select({
        ":x86_64": [
            ":xxh3_avx2",
            ":xxh3_avx512",
        ],
        "//conditions:default": [],
    }),
)
