#include "tools/commands/import/import.h"

#include <algorithm>
#include <random>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/lib/profile/load.h"

namespace urxe::importer {
namespace {

using enum Capability;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// A card that nobody makes.
constexpr std::string_view kListing = R"(hca_id:	acme0
	transport:			InfiniBand (0)
	fw_ver:				3.14.159
	node_guid:			c0f3:d2ff:feed:0001
	vendor_id:			0x7a11
	vendor_part_id:			4242
	hw_ver:				0xB
	max_mr_size:			0x4000000000000000
	max_qp:				70001
	max_qp_wr:			9002
	device_cap_flags:		0x81321400
					PORT_ACTIVE_EVENT
					RC_RNR_NAK_GEN
					MEM_WINDOW
					XRC
					MEM_MGT_EXTENSIONS
					MEM_WINDOW_TYPE_2B
					Unknown flags: 0x80000000
	max_sge:			13
	max_sge_rd:			11
	max_cq:				50003
	max_cqe:			60004
	max_mr:				80005
	max_pd:				3006
	max_qp_rd_atom:			24
	max_res_rd_atom:		4800
	max_qp_init_rd_atom:		12
	atomic_cap:			ATOMIC_HCA (1)
	max_mw:				707
	max_mcast_grp:			0
	max_mcast_qp_attach:		0
	max_ah:				808
	max_srq:			909
	max_srq_wr:			1010
	max_srq_sge:			7
	max_pkeys:			96
	general_odp_caps:
					ODP_SUPPORT
	rc_odp_caps:
					SUPPORT_SEND
					SUPPORT_WRITE
					SUPPORT_SRQ
					Unknown flags: 0x40
	uc_odp_caps:
					NO SUPPORT
	ud_odp_caps:
					SUPPORT_SEND
	xrc_odp_caps:
					SUPPORT_READ
	completion timestamp_mask:			0x7fffffffffffffff
	hca_core_clock:			78125kHZ
	device_cap_flags_ex:		0x4081321400
					Unknown flags: 0x4000000000
	max_ops:			32768
	max_sge:			1
	cq moderation caps:
		max_cq_period:	4095 us

	maximum available device memory:	4096Bytes

	num_comp_vectors:		17
		port:	1
			state:			PORT_ACTIVE (4)
			max_mtu:		2048 (4)
			active_mtu:		1024 (3)
			port_lid:		0
			link_layer:		Ethernet
			max_msg_sz:		0x20000000
			pkey_tbl_len:		48
			gid_tbl_len:		16
			active_width:		2X (16)
			active_speed:		50.0 Gbps (64)
			phys_state:		LINK_UP (5)
			GID[  0]:		fe80:0000:0000:0000:c0f3:d2ff:feed:0001, RoCE v1
			GID[  1]:		fe80::c0f3:d2ff:feed:1, RoCE v2
)";

std::string Replaced(std::string_view original, std::string_view from, std::string_view to) {
  std::string text(original);
  EXPECT_THAT(text, HasSubstr(std::string(from)));
  for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string Edited(std::string_view from, std::string_view to) {
  return Replaced(kListing, from, to);
}

std::string Prefixed(const std::string& prefix, std::string_view text = kListing) {
  return prefix + Replaced(text, "\n", "\n" + prefix) + "\n";
}

std::string_view Before(std::string_view text) { return kListing.substr(0, kListing.find(text)); }

struct Loaded : profile::Described {
  std::string text;
  std::string notes;
};

Loaded Load(std::string_view listing, const Choices& choices = {}) {
  const Result<Imported> imported = Import(listing, choices);
  if (!imported) {
    ADD_FAILURE() << imported.error().cause << "\nfor\n" << listing;
    return {};
  }
  Loaded loaded{profile::Parse(imported->profile, "imported").value(), imported->profile};
  for (const std::string& note : imported->notes) loaded.notes += note + "\n";
  return loaded;
}

std::string WhyRefused(std::string_view listing, const Choices& choices = {}) {
  const Result<Imported> imported = Import(listing, choices);
  return imported ? "it was not" : imported.error().cause;
}

TEST(ImportTest, ListWithLinesLeftOutIsAGuess) {
  const std::string head =
      "hca_id: mlx5_0\nvendor_id: 0x02c9\nvendor_part_id: 4123\ngeneral_odp_caps:\n";
  const std::string tail = "uc_odp_caps:\nnum_comp_vectors: 8\nmax_qp: 100\nmax_cq: 100\n";

  const Loaded filtered = Load(head + "rc_odp_caps:\n" + tail);
  EXPECT_TRUE(filtered.profile.Has(Capability::kOdp | Capability::kDeviceMemory));
  EXPECT_THAT(filtered.guesses, Contains("odp"));

  const Loaded elided = Load(head + "ODP_SUPPORT\nrc_odp_caps:\nSUPPORT_SEND\n[...]\n" + tail);
  EXPECT_NE(elided.profile.paging.rc & kabi::kOdpWrite, 0);
  EXPECT_THAT(elided.guesses, Contains("odp_rc"));
}

TEST(ImportTest, TakesWhatIsListed) {
  const Loaded loaded = Load(kListing);
  const Profile& device = loaded.profile;

  EXPECT_EQ(device.vendor_id, 0x7a11);
  EXPECT_EQ(device.hw_ver, 11);
  EXPECT_EQ(device.FirmwareText(), "3.14.159");
  EXPECT_EQ(device.max_mr_size, uint64_t{1} << 62);
  EXPECT_EQ(device.max_qp, 70001);
  EXPECT_EQ(device.max_sge, 13);
  EXPECT_EQ(device.max_dm_size, 4096);
  EXPECT_EQ(device.max_mtu, 4);
  EXPECT_EQ(device.max_msg_sz, 1 << 29);
  EXPECT_EQ(device.link_mtu, 1500);
  EXPECT_EQ(device.max_pkeys, 96);
  EXPECT_EQ(device.pkey_tbl_len, 48);
  EXPECT_EQ(device.active_width, 16);
  EXPECT_EQ(device.active_speed, 64);
  EXPECT_EQ(device.hca_core_clock, 78125);
  EXPECT_EQ(device.AsAdvertised().max_cq_period, 4095);
  EXPECT_FALSE(device.advertised.atomic_glob);
  EXPECT_TRUE(Load(Edited("ATOMIC_HCA (1)", "ATOMIC_GLOB (2)")).profile.advertised.atomic_glob);
  EXPECT_FALSE(Load(Edited("max_cq_period:", ""), {.like = "full"}).profile.Has(kModifyCq));
  EXPECT_THAT(loaded.notes, Not(HasSubstr("partial")));
  EXPECT_EQ(device.gid_layout, GidLayout::kPaired);
  EXPECT_EQ(device.DeviceCapFlags(), 0x4081321400);
  EXPECT_EQ(device.AsAdvertised().paging, (Paging{.rc = 0x65, .uc = 0, .ud = 0x1, .xrc = 0x8}));
  EXPECT_TRUE(device.Has(kAtomics | kTimestamps | kFlushGlobal | kXrc | kOdp | kWindows));
  for (const Capability lacked : {kMulticast, kImplicitOdp, kFlushPersistent, kAtomicWrite})
    EXPECT_FALSE(device.Has(lacked)) << InfoOf(lacked).name;
  EXPECT_THAT(loaded.guesses, testing::IsSupersetOf({"max_inline_data", "uc", "wr-api"}));
  EXPECT_THAT(loaded.guesses, Not(Contains(testing::AnyOf("max_qp", "flush", "srq", "odp_rc"))));
}

TEST(ImportTest, PastingChangesNothing) {
  const std::string listing(kListing);
  std::string utf16 = "\xff\xfe";
  for (const char c : kListing) utf16 += {c, '\0'};

  const std::string expected = Load(kListing).text;
  for (const std::string& pasted : {
           "me@node:~$ ibv_devinfo -v\n" + listing + "me@node:~$ ",
           "I think max_sge: 2 is the cause.\n```\n" + listing + "```\nOr is max_qp: 5?\n",
           "\xef\xbb\xbf" + Edited("\n", "\r\n"),
           Edited("\n", "\r"),
           Edited("\t", "    "),
           Edited("\t", "\xc2\xa0"),
           Edited("\t", "&nbsp;"),
           Edited("\t", ""),
           Edited("\n", " "),
           Edited("\n", "<br>"),
           Edited("\n", "\\n"),
           Edited("_", "\\_"),
           Edited("max_", "\033[01;31mmax_\033[m"),
           Prefixed("> > "),
           Prefixed("#"),
           Prefixed("2024-05-06T07:08:09.1011Z "),
           Prefixed("gpu_node7: "),
           utf16,
       }) {
    EXPECT_EQ(Load(pasted).text, expected) << pasted;
  }
}

TEST(ImportTest, MasksMayBeNumbersOrNames) {
  const std::string expected = Load(kListing).text;

  EXPECT_EQ(Load(Edited("\t0x81321400", "")).text, expected);
  EXPECT_EQ(Load(Edited("\tXRC\n", "\n")).text, expected);
  EXPECT_EQ(Load(Edited("\n\t\t\t\t\tSUPPORT_READ", " 0x8")).text, expected);
}

TEST(ImportTest, MlnxOfedsOwnFieldsDoNotLeakIntoOthers) {
  std::string listing = Edited("\txrc_odp_caps:", "\tdc_odp_caps:\n SUPPORT_READ\n xrc_odp_caps:");
  listing = Replaced(listing, "\trc_odp_caps:", "\tmax_size: 0xFFFFFFFFFFFFFFFF\n rc_odp_caps:");
  listing = Replaced(listing, "SUPPORT_SRQ", "SUPPORT_SRQ_RECV");
  listing = Replaced(listing, "completion timestamp_mask:\t\t\t0x7fffffffffffffff", "");
  listing = Replaced(listing, "kHZ", "");
  listing = Replaced(listing, "fe80::c0f3:d2ff:feed:1, RoCE v2",
                     "fe80:0000:0000:0000:c0f3:d2ff:feed:0001");

  const Profile ofed = Load(Replaced(listing, ", RoCE v1", "")).profile;
  const Profile upstream = Load(kListing).profile;
  for (const profile::Key& key : profile::Keys())
    EXPECT_EQ(key.Text(ofed), key.Text(upstream)) << key.name;
}

TEST(ImportTest, WhereverItIsCutEachValueIsRightOrAGuess) {
  const Choices choices{.like = "full"};
  const Profile whole = Load(kListing, choices).profile;
  for (size_t size = Before("\tvendor_part_id").size(); size < kListing.size(); ++size) {
    // An editor ends the last line, which hides that it was cut.
    const Loaded cut =
        Load(std::string(kListing.substr(0, size)) + (size % 2 == 0 ? "\n" : ""), choices);
    for (const profile::Key& key : profile::Keys()) {
      if (!key.matters(cut.profile) || std::ranges::count(cut.guesses, key.name) != 0) continue;
      ASSERT_EQ(key.Text(cut.profile), key.Text(whole)) << key.name << ", cut at " << size;
    }
  }
}

TEST(ImportTest, HalfANumberIsNotTaken) {
  const Loaded loaded = Load(Before("001\n\tmax_qp_wr"));

  EXPECT_NE(loaded.profile.max_qp, 70);
  EXPECT_THAT(loaded.notes, HasSubstr("max_qp: line 9 stops at '70'"));
}

TEST(ImportTest, AnExcerptIsNotMisledByTagMatching) {
  const Loaded loaded = Load(kListing.substr(kListing.find("\tmax_cq:")));

  EXPECT_EQ(loaded.profile.max_cq, 50003);
  EXPECT_NE(loaded.profile.max_sge, 1);
}

std::string Brief(std::string_view name, std::string_view vendor, int part) {
  return fmt::format("hca_id: {}\nvendor_id: {}\nvendor_part_id: {}\nhw_ver: 0x0\n", name, vendor,
                     part);
}

TEST(ImportTest, ChoosesTheModelByVendorAndPart) {
  struct Case {
    std::string_view name, vendor;
    int part;
    std::string_view model;
  };
  for (const auto& [name, vendor, part, model] : {
           Case{"x", "0x02c9", 4099, "connectx-3, which has the same vendor and part"},
           Case{"x", "0x02c9", 4103, "connectx-3, which is of the same vendor and family"},
           Case{"x", "0x02c9", 26428, "connectx-3"},
           Case{"x", "0x02c9", 4115, "connectx-5"},
           Case{"x", "0x15b3", 4129, "connectx-6"},
           Case{"mlx5_0", "0x119f", 4123, "connectx-6"},
           Case{"rocep1s0", "0xffffff", 0, "rxe-"},
           Case{"rxe0", "0x0000", 0, "rxe-"},
           Case{"ionic_0", "0x1dd8", 4099, "minimal, since this hardware is unknown"},
           Case{"mthca0", "0x02c9", 25204, "minimal"},
           Case{"x", "0x8086", 14291, "minimal"},
           Case{"rxe0", "0x7a11", 0, "minimal"},
       }) {
    EXPECT_THAT(Load(Brief(name, vendor, part)).notes, HasSubstr(fmt::format("as on {}", model)))
        << name << " " << vendor << " " << part;
  }
}

TEST(ImportTest, UnknownHardwareGetsOnlyWhatIsListedOrRequired) {
  const Profile device = Load(Brief("x", "0x7a11", 1)).profile;

  EXPECT_EQ(device.capabilities, kRc | kWrite | kRead | kImmediate | kQueryQp);
  EXPECT_EQ(device.max_inline_data, 0);
  EXPECT_EQ(device.max_sge, 2);
  EXPECT_TRUE(device.quirks.slots_freed_at_poll);
  EXPECT_TRUE(device.quirks.no_writable_file_pins);
}

TEST(ImportTest, NoQuirkOfTheModelUndoesWhatIsListed) {
  for (const std::string_view name : profile::BuiltInNames()) {
    const Profile device = Load(kListing, {.like = std::string(name)}).profile;
    EXPECT_TRUE(device.RequireForAccess(kabi::kAccessRemoteAtomic)) << name;
  }
}

TEST(ImportTest, SaysWhatIsLost) {
  struct Case {
    std::string_view from, to, loss;
  };
  for (const auto& [from, to, loss] : {
           Case{"\tmax_mr_size", "phys_port_cnt: 2 max_mr_size", "how its 2 ports differ"},
           Case{"port:\t1", "port:\t2", "stands for port 2"},
           Case{"\tmax_ops", "max_tso: 0 max_num_tags: 127 max_ops", "tag matching"},
           Case{"\tmax_ops", "qp_rate_limit_max: 25000kbps max_ops", "packet pacing"},
           Case{"\tmax_qp:", "page_size_cap: 0x1000 max_qp:", "page_size_cap"},
           Case{"0x4081321400", "0x5081321400", "0x1000000000 of device_cap_flags_ex"},
           Case{"completion timestamp_mask:", "completion_timestamp_mask", "a core clock"},
       }) {
    const Loaded loaded = Load(Edited(from, to));
    EXPECT_THAT(loaded.not_modelled, Contains(HasSubstr(std::string(loss))));
    EXPECT_THAT(loaded.notes, HasSubstr(std::string(loss)));
    EXPECT_THAT(loaded.notes, Not(HasSubstr("TSO")));
    EXPECT_THAT(Load(kListing).notes, Not(HasSubstr(std::string(loss))));
  }
}

TEST(ImportTest, WhatIsNotListedComesFromTheModel) {
  const Loaded e810 = Load(Brief("x", "0x8086", 5522));
  EXPECT_EQ(e810.profile.max_inline_data, 101);
  EXPECT_THAT(e810.guesses, Contains("max_qp"));
  EXPECT_THAT(e810.notes, HasSubstr("`ibv_devinfo -v`"));
  EXPECT_EQ(Load(kListing, {.like = "e810"}).profile.max_inline_data, 101);
}

TEST(ImportTest, KeepsWhatTheModelDoesWithoutSaying) {
  const Profile device = Load(kListing, {.like = "connectx-6"}).profile;

  EXPECT_EQ(device.AsAdvertised().paging.rc, 0x65);
  EXPECT_EQ(device.paging.rc, 0x65 | kabi::kOdpAtomic);
}

TEST(ImportTest, SaysWhichOfSeveralDevicesItTook) {
  const std::string down = Replaced(Edited("PORT_ACTIVE (4)", "PORT_DOWN (1)"), "70001", "5");
  const std::string both = Replaced(down, "acme0", "idle0") + std::string(kListing);

  EXPECT_EQ(Load(both).profile.max_qp, 70001);
  EXPECT_THAT(Load(both).notes, HasSubstr("took acme0"));
  EXPECT_EQ(Load(both, {.device = "idle0"}).profile.max_qp, 5);
  EXPECT_THAT(Load(both, {.device = "idle0"}).notes, Not(HasSubstr("took")));
  EXPECT_EQ(Load(down + std::string(kListing), {.device = "1"}).profile.max_qp, 5);
  EXPECT_THAT(WhyRefused(both, {.device = "mlx5_0"}), HasSubstr("idle0 (1), acme0 (2)"));
}

TEST(ImportTest, KeepsHostsApart) {
  constexpr std::string_view kMixed = R"(a: hca_id: x
b: hca_id: x
b: max_qp: 2
a: max_qp: 1
a: max_cq: 3
b: max_cq: 4
)";

  EXPECT_EQ(Load(kMixed, {.device = "1"}).profile.max_qp, 1);
  EXPECT_EQ(Load(kMixed, {.device = "2"}).profile.max_cq, 4);
}

TEST(ImportTest, SaysWhichOfSeveralPortsItTook) {
  const std::string both = Edited("PORT_ACTIVE (4)", "PORT_DOWN (1)") +
                           "port: 2\nstate: PORT_ACTIVE (4)\nmax_mtu: 512 (2)\n";

  EXPECT_EQ(Load(both).profile.max_mtu, 2);
  EXPECT_THAT(Load(both).notes, HasSubstr("took port 2"));
  EXPECT_EQ(Load(both).profile.phys_port_cnt, 2);
  EXPECT_EQ(Load(both, {.port = 1}).profile.phys_port_cnt, 1);
  EXPECT_EQ(Load(both, {.port = 1}).profile.max_mtu, 4);
  EXPECT_THAT(WhyRefused(both, {.port = 3}), HasSubstr("no port 3"));
}

TEST(ImportTest, KeepsInfiniBand) {
  const Loaded loaded =
      Load(Replaced(Edited("Ethernet", "InfiniBand"), "port_lid:\t\t0", "port_lid:\t\t12"));

  EXPECT_EQ(loaded.profile.lid, 0);
  EXPECT_EQ(loaded.profile.gid_layout, GidLayout::kPlain);
  EXPECT_TRUE(loaded.profile.IsInfiniBand());
  EXPECT_THAT(loaded.notes, HasSubstr("lid: listed as 12"));
}

TEST(ImportTest, AdaptsIwarp) {
  const Loaded loaded = Load(Edited("InfiniBand (0)", "iWARP (1)"));

  EXPECT_FALSE(loaded.profile.Has(kUd));
  EXPECT_FALSE(loaded.profile.Has(kImmediate));
  EXPECT_EQ(loaded.profile.AsAdvertised().max_ah, 808);
  EXPECT_THAT(loaded.notes, HasSubstr("iWARP"));
}

TEST(ImportTest, AdaptsValuesAndSaysSo) {
  struct Case {
    std::string_view from, to, key, value, note;
  };
  for (const auto& [from, to, key, value, note] : {
           Case{"\t16\n", "\t255\n", "gid_tbl_len", "64", "listed as 255"},
           Case{"\t11\n", "\t0\n", "max_sge_rd", "13", "listed as 0"},
           Case{"\t707\n", "\t0\n", "windows", "true", "the flags have windows, but max_mw is 0"},
           Case{"\t808\n", "\t-1\n", "max_ah", "2147483647", "listed as 4294967295"},
           Case{"\t3006\n", "\t3,006\n", "max_pd", "32764", "line 24 has '3,006'"},
           Case{"50.0 Gbps (64)", "invalid speed (0)", "active_speed", "32", "listed as code 0"},
           Case{"hca_core_clock:\t\t\t78125kHZ", "core clock not supported", "hca_core_clock",
                "1000000", "the device reports none"},
           Case{"0x4000000000000000", "0x8000000000000000", "max_mr_size", "-1", "listed as 92"},
           Case{"3.14.159", "8.42.2.7", "fw_ver", "\"8.42.2\"", "listed as 8.42.2.7"},
       }) {
    const Loaded loaded = Load(Edited(from, to));
    EXPECT_EQ(profile::FindKey(key).value()->Text(loaded.profile), value);
    EXPECT_THAT(loaded.guesses, Contains(key));
    EXPECT_THAT(loaded.notes, HasSubstr(fmt::format("{}: {}", key, note)));
  }
}

TEST(ImportTest, TextStaysText) {
  const Loaded loaded = Load(Edited("acme0", "a]#=\x7f\xff\"\nextends = \"efa\"\n[limits]"));

  EXPECT_THAT(loaded.description, HasSubstr("a]#="));
  EXPECT_TRUE(loaded.profile.Has(kRc));
}

TEST(ImportTest, WhatItWritesLoadsHoweverTheListingContradictsItself) {
  constexpr auto kValues =
      std::to_array<std::string_view>({"0", "1", "0x0", "0xffffffffffffffff", "x", "iWARP"});
  const std::vector<std::string_view> models = profile::BuiltInNames();
  std::minstd_rand random;
  for (size_t round = 0; round < 20 * models.size(); ++round) {
    std::string listing = "hca_id: x max_qp: 1\n";
    for (std::string_view rest = kListing.substr(kListing.find('\n') + 1); !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n') + 1);
      rest.remove_prefix(line.size());
      const size_t choice = random() % (3 * kValues.size());
      if (choice < kValues.size()) {
        listing += fmt::format("{} {}\n", line.substr(0, line.find(':') + 1), kValues[choice]);
      } else if (choice % 4 != 0) {
        listing += line;
      }
    }
    ASSERT_EQ(WhyRefused(listing, {.like = std::string(models[round % models.size()])}),
              "it was not")
        << listing;
  }
}

TEST(ImportTest, RefusesWhatIsNoListing) {
  for (const std::string_view text :
       {"", "No IB devices found\n", "CA 'mlx5_0'\n\tPort 1:\n\t\tState: Active\n",
        "hca_id:\tmlx5_0\n", "struct attr { max_qp: c_int, max_cq: c_int }", "max_qp = 4\n"}) {
    EXPECT_THAT(WhyRefused(text), HasSubstr("ibv_devinfo -v")) << text;
  }
}

}  // namespace
}  // namespace urxe::importer
