#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/commands/profile/report.h"
#include "tools/lib/profile/load.h"
#include "tools/lib/profile/settings.h"

namespace urxe::profile {
namespace {

using enum Capability;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kFrozen = "tools/lib/profile/testdata/version-1.toml";

template <typename T>
std::string Cause(const Result<T>& result) {
  return result ? "accepted" : result.error().cause;
}

template <typename T>
T Got(const Result<T>& result) {
  EXPECT_EQ(Cause(result), "accepted");
  return result.value_or(T{});
}

Profile Named(std::string_view name) { return Got(Load(std::string(name))).profile; }

// The body begins at line 2.
Result<Described> Read(const std::string& body) { return Parse("version = 1\n" + body, "f"); }

std::string Saved(const std::string& name, const std::string& text) {
  const std::filesystem::path path = testing::TempDir() + name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << text;
  return path;
}

TEST(ProfileTest, TheFrozenFileOfVersion1SetsEachKeyAsItIsWritten) {
  const Profile profile = Named(kFrozen);
  std::ifstream file(kFrozen);
  int checked = 0;
  bool in_section = false;
  for (std::string line; std::getline(file, line);) {
    in_section |= line.starts_with('[');
    const size_t equals = line.find(" = ");
    if (!in_section || equals == std::string::npos) continue;
    const auto key = FindKey(line.substr(0, equals));
    ASSERT_TRUE(key) << line;
    EXPECT_EQ((*key)->Text(profile), line.substr(equals + 3)) << line;
    ++checked;
  }
  EXPECT_EQ(checked, 83);
}

TEST(ProfileTest, TheFrozenFileOfVersion1KeepsItsMeaning) {
  const auto [p, description, sources, guesses, not_modelled] = Got(Load(kFrozen));

  EXPECT_EQ(description, "Frozen");
  EXPECT_THAT(sources, ElementsAre("a source"));
  EXPECT_THAT(guesses, ElementsAre("max_ah", "uc"));
  EXPECT_THAT(not_modelled, ElementsAre("a vendor's API"));
  uint32_t expected = 101;
  for (const uint32_t limit : {p.max_pd,
                               p.max_mr,
                               p.max_cq,
                               p.max_cqe,
                               p.max_qp,
                               p.max_qp_wr,
                               p.max_sge,
                               p.max_sge_rd,
                               p.max_inline_data,
                               p.max_inline_data_ud,
                               p.max_msg_sz,
                               p.max_qp_rd_atom,
                               p.max_qp_init_rd_atom,
                               p.max_res_rd_atom,
                               p.max_ah,
                               p.max_mw,
                               p.max_srq,
                               p.max_srq_wr,
                               p.max_srq_sge,
                               p.max_mcast_grp,
                               p.max_mcast_qp_attach,
                               p.max_dm_size,
                               p.num_comp_vectors}) {
    EXPECT_EQ(limit, expected++);
  }
  EXPECT_EQ(p.fw_ver, 0x0010'0023'03f4);
  EXPECT_EQ(p.max_mr_size, UINT64_MAX);
  EXPECT_EQ(p.max_mtu, 3);
  EXPECT_EQ(p.gid_layout, GidLayout::kPaired);
  EXPECT_EQ(p.paging, (Paging{0xff, 0x4, 0x1, 0x28}));
  EXPECT_EQ(p.advertised.paging, (Paging{0x2, 0, 0x3, 0x10}));
  EXPECT_EQ(p.advertised.claimed, kAtomicWrite);
  EXPECT_EQ(p.advertised.hidden, kXrc);
}

TEST(ProfileTest, WhatIsShownOfEachBuiltInReadsBackAsTheSameDevice) {
  ASSERT_FALSE(BuiltInNames().empty());
  for (const std::string_view view : BuiltInNames()) {
    const std::string name(view);
    const std::string copy = Saved("shown.toml", Got(Show(name)));
    EXPECT_THAT(Got(Diff(name, copy)), HasSubstr("are the same device"));
    EXPECT_EQ(Got(Show(copy)), Got(Show(name)));
  }
}

TEST(ProfileTest, OnlyFullGainsCapabilitiesByItself) {
  const std::string nothing = Saved("nothing.toml", "version = 1\ninherit_capabilities = false");
  EXPECT_TRUE(Named(nothing).capabilities.Empty());
  for (const std::string_view name : BuiltInNames()) {
    std::ifstream file(fmt::format("tools/lib/profile/built_in/{}.toml", name));
    const std::string text(std::istreambuf_iterator<char>(file), {});
    const bool closed = text.find("\ninherit_capabilities = false") != std::string::npos ||
                        (text.find("\nextends = ") != std::string::npos &&
                         text.find("\nextends = \"full\"") == std::string::npos);
    EXPECT_EQ(closed, name != "full") << name;
    EXPECT_FALSE(Named(name).quirks.memlock_limit) << name;
  }
}

TEST(ProfileTest, MinimalPromisesNoMoreThanAnyDeviceWithRc) {
  const Profile minimal = Named("minimal");
  for (const std::string_view name : BuiltInNames()) {
    const Profile device = Named(name);
    if (!device.Has(kRc)) continue;
    EXPECT_TRUE(device.Has(minimal.capabilities)) << name;
    for (const Key& key : Keys()) {
      // There, 0 is no limit.
      if (key.section != "limits" || !key.matters(minimal) || key.name == "max_res_rd_atom")
        continue;
      EXPECT_LE(std::get<uint64_t>(key.get(minimal)), std::get<uint64_t>(key.get(device)))
          << name << " " << key.name;
    }
  }
}

TEST(ProfileTest, ADeviceThatCannotReadAdvertisesNoReadsUnderWay) {
  Profile plain = Named("e810");
  plain.Remove(kRead);
  EXPECT_EQ(plain.AsAdvertised().max_qp_rd_atom, 0);
}

TEST(ProfileTest, BuiltInsReportTheFlagsOfTheirListings) {
  EXPECT_EQ(Named("connectx-3").DeviceCapFlags(), 0x057e9c66);
  EXPECT_EQ(Named("connectx-5").DeviceCapFlags(), 0xed721c36);
  EXPECT_EQ(Named("e810").DeviceCapFlags(), 0x01221000);
  EXPECT_EQ(Named("efa").DeviceCapFlags(), 0);
  EXPECT_EQ(Named("rxe-6.2").DeviceCapFlags(), 0x1c001223c76);
  EXPECT_EQ(Named("connectx-6").AsAdvertised().paging, (Paging{0x2f, 0, 0x1, 0x2d}));
  EXPECT_EQ(Named("connectx-6").paging.rc, 0x3f);
}

TEST(ProfileTest, AFileExtendsAnotherBesideIt) {
  Saved("site/base/nic.toml", "version = 1\nextends = 'connectx-5'\nlimits.max_sge = 3");
  const Described got = Got(Load(
      Saved("site/node.toml", "version = 1\nextends = 'base/nic.toml'\n[limits]\nmax_ah = 5")));

  EXPECT_EQ(got.profile.vendor_part_id, 4119);
  EXPECT_EQ(got.profile.max_sge, 3);
  EXPECT_EQ(got.profile.max_ah, 5);
  EXPECT_THAT(got.guesses, testing::Contains("max_mw"));
  EXPECT_THAT(got.guesses, testing::Not(testing::Contains("max_ah")));
}

TEST(ProfileTest, ATransportAdvertisesWhatItDoesUnlessToldOtherwise) {
  const Profile got = Got(Adjust(Named("connectx-6"), {"odp_rc=send", "odp_uc=send,write"}, {}));
  EXPECT_EQ(got.AsAdvertised().paging, (Paging{0x1, 0x5, 0x1, 0x2d}));
}

TEST(ProfileTest, TakingACapabilityAwayTakesItsDependentsAndItsClaim) {
  const Profile got = Got(Adjust(FullProfile(), {"flush-global=false"}, {"srq,flush-persistent"}));
  EXPECT_EQ(Capabilities::All() - got.capabilities,
            kSrq | kSrqResize | kXrc | kFlush | kFlushGlobal | kFlushPersistent);

  const Profile boaster = Got(Adjust(FullProfile(), {"claimed=srq", "srq=false"}, {}));
  EXPECT_TRUE(boaster.AsAdvertised().Has(kSrq));
  EXPECT_FALSE(Got(Adjust(boaster, {}, {"srq"})).AsAdvertised().Has(kSrq));
}

TEST(ProfileTest, SetTakesEachTypeWithOrWithoutPunctuation) {
  const Profile got = Got(Adjust(Named("minimal"),
                                 {"max_sge=9", "limits.max_sge = 4", "vendor_id=0x15b3", "xrc=true",
                                  "srq=true", "fw_ver=1.2.3", "gid_layout=\"paired\"",
                                  "odp_rc=[\"send\", \"read\"]", "odp_ud=", "max_mr_size=-1"},
                                 {}));
  EXPECT_EQ(got.max_sge, 4);
  EXPECT_EQ(got.vendor_id, 0x15b3);
  EXPECT_TRUE(got.Has(kXrc | kSrq));
  EXPECT_EQ(got.FirmwareText(), "1.2.3");
  EXPECT_EQ(got.gid_layout, GidLayout::kPaired);
  EXPECT_EQ(got.paging.rc, 0x9);
  EXPECT_EQ(got.paging.ud, 0);
}

TEST(ProfileTest, EveryIntegerIsRefusedJustOutsideItsRange) {
  for (const Key& key : Keys()) {
    if (key.type != Type::kInteger) continue;
    Profile profile = FullProfile();
    for (const uint64_t end : {key.least, key.most}) {
      EXPECT_TRUE(key.Set(profile, end)) << key.name;
      EXPECT_EQ(std::get<uint64_t>(key.get(profile)), end) << key.name;
    }
    EXPECT_FALSE(key.Set(profile, key.most + 1)) << key.name;
    EXPECT_FALSE(key.Set(profile, key.least - 1)) << key.name;
  }
}

TEST(ProfileTest, ABadFileIsRefusedWithItsLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"[limits]\nmax_seg = 4", "f:3: there is no key \"max_seg\"; the nearest is max_sge"},
      {"[limit]", "f:2: there is no section \"limit\"; the nearest is limits"},
      {"extend = 'efa'", "f:2: there is no key \"extend\"; the nearest is extends"},
      {"extends = 'cx5'", "f:2: there is no profile \"cx5\"; the nearest is connectx-5"},
      {"extends = 'gone.toml'", "f:2: cannot read the profile \"gone.toml\""},
      {"guesses = ['max_hah']", "f:2: there is no key \"max_hah\"; the nearest is max_ah"},
      {"max_sge = 4", "f:2: max_sge belongs in [limits]"},
      {"[quirks]\nsrq = false", "f:3: srq belongs in [capabilities]"},
      {"[limits]\nextends = 'efa'", "f:3: extends belongs above"},
      {"limits = 4", "f:2: limits is a section"},
      {"[limits]\nmax_sge = '4'", "f:3: max_sge takes an integer from 1 to 1024"},
      {"[limits]\nmax_sge = 4.0", "f:3: max_sge takes an integer"},
      {"[limits]\nmax_qp = -1", "f:3: max_qp takes an integer"},
      {"[limits]\nmax_mr_size = -2", "f:3: max_mr_size takes an integer"},
      {"[limits]\nmax_mtu = 1500", "f:3: max_mtu takes 256, 512"},
      {"[identity]\nfw_ver = '1.2'", "f:3: fw_ver takes three numbers"},
      {"[identity]\nfw_ver = '1.2.65536'", "f:3: fw_ver takes three numbers"},
      {"[capabilities]\nsrq = 0", "f:3: srq takes true or false"},
      {"[odp]\nodp_rc = ['send', 1]", "f:3: odp_rc takes a list"},
      {"[odp]\nodp_rc = ['wirte']",
       "f:3: there is no odp_rc value \"wirte\"; the nearest is write"},
      {"[capabilities]\nsrq = false\nxrc = true", "f:4: xrc needs srq"},
      {"extends = 'efa'\n[capabilities]\nflush = true", "f:4: flush needs flush-global or"},
      {"[limits]\nmax_qp_rd_atom = 0", "f:3: max_qp_rd_atom is 0, but read is on"},
      {"extends = 'efa'\n[capabilities]\nread = true", "f:4: max_qp_rd_atom is 0"},
      {"[advertised]\nclaimed = ['uc']\nhidden = ['uc']", "f:4: uc is both claimed and hidden"},
      {"[gids]\ngid_layout = 'paired'\ngid_tbl_len = 1", "f:4: a paired gid_layout needs"},
      {"[quirks]\ninline-ignored-in-wqe-size = true", "f:3: inline-ignored-in-wqe-size needs"},
      {"[limits]\nmax_sge = 4\nmax_sge = 5", "f:4: not TOML"},
      {"sources = " + std::string(100'000, '['), "f:2: not TOML"},
  };
  for (const auto& [body, cause] : cases) EXPECT_THAT(Cause(Read(body)), StartsWith(cause));

  std::string dotted;
  for (int i = 0; i < 100'000; ++i) dotted += "a.";
  EXPECT_THAT(Cause(Read(dotted + "a = 1")), StartsWith("f:2: a line has at most"));
  EXPECT_THAT(Cause(Parse("", "f")), StartsWith("f:1: no format version"));
  EXPECT_THAT(Cause(Parse("a = 1\nversion = 2", "f")),
              StartsWith("f:2: format version 2 is newer"));
}

TEST(ProfileTest, WhatHasNoEndIsRefused) {
  Saved("b.toml", "version = 1\nextends = './a.toml'");
  EXPECT_THAT(Cause(Load(Saved("a.toml", "version = 1\nextends = 'b.toml'"))),
              HasSubstr("b.toml:2: a cycle of profiles"));
  EXPECT_THAT(Cause(Load("/dev/zero")), HasSubstr("larger than 1 MiB"));

  std::string largest = "version = 1\n#";
  largest.resize(1 << 20, '#');
  EXPECT_EQ(Cause(Load(Saved("large.toml", largest))), "accepted");
  EXPECT_THAT(Cause(Load(Saved("large.toml", largest + "#"))), HasSubstr("larger than 1 MiB"));

  const std::string fifo = testing::TempDir() + "fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  EXPECT_THAT(Cause(Load(fifo)), HasSubstr("no format version"));
}

TEST(ProfileTest, AFileFromWindowsReadsTheSame) {
  const auto got = Parse("\xef\xbb\xbfversion = 1\r\n[limits]\r\nmax_sge = 4 # four\r\n", "f");
  EXPECT_EQ(Got(got).profile.max_sge, 4);
}

}  // namespace
}  // namespace urxe::profile
