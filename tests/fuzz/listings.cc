// Text that becomes a profile. Each input is read as a listing of ibv_devinfo, as a profile file,
// and as the arguments of --set and --without, one on each line.
#include <algorithm>
#include <sstream>

#include "tests/fuzz/target.h"
#include "tools/commands/import/import.h"
#include "tools/lib/profile/document.h"
#include "tools/lib/profile/load.h"

namespace urxe::fuzz::listings_target {
namespace {

// Of no real card.
constexpr std::string_view kListing = R"(hca_id:	fuzz0
	transport:			InfiniBand (0)
	fw_ver:				1.2.3
	vendor_id:			0x02c9
	vendor_part_id:			4119
	hw_ver:				0x1
	max_mr_size:			0xffffffff
	max_qp:				100
	max_qp_wr:			200
	device_cap_flags:		0x00121000
					XRC
					Unknown flags: 0x40000000
	max_sge:			4
	max_cq:				100
	max_cqe:			100
	max_mr:				100
	max_pd:				100
	max_qp_rd_atom:			4
	atomic_cap:			ATOMIC_HCA (1)
	max_srq:			10
	general_odp_caps:
					ODP_SUPPORT
	rc_odp_caps:
					SUPPORT_SEND
	completion timestamp_mask:	0x7fff
	hca_core_clock:			1000kHZ
	max_cq_period:			10 us
	device_cap_flags_ex:		0x4000121000
	maximum available device memory:	512Bytes
		port:	1
			state:			PORT_ACTIVE (4)
			max_mtu:		4096 (5)
			active_mtu:		1024 (3)
			active_speed:		25.0 Gbps (32)
			link_layer:		Ethernet
			gid_tbl_len:		8
			GID[  0]:		fe80::1, RoCE v2
)";

// What we write, we can read.
void Import(const std::string& text) {
  const auto imported = importer::Import(text);
  if (!imported) return;
  Must(profile::Parse(imported->profile, "the imported profile"));
  Count("listings imported");
}

void Load(const std::string& text) {
  const auto document = profile::Document::Parse(text, "fuzz.toml");
  if (!document) return;
  // Any other name is a file, which is not ours to read.
  const std::vector<std::string_view> built_in = profile::BuiltInNames();
  if (document->extends && std::ranges::count(built_in, *document->extends) == 0) return;
  if (profile::Parse(text, "fuzz.toml")) Count("profiles loaded");
}

void Adjust(const std::string& text) {
  profile::Words assignments;
  profile::Words without;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    (line.find('=') != std::string::npos ? assignments : without).push_back(line);
  if (profile::Adjust(FullProfile(), assignments, without)) Count("profiles adjusted");
}

Start Prepare() {
  Start start{.longest_input = 2048,
              .seeds = {std::string(kListing), "max_sge=4\nodp,flush\nquirks.memlock_limit=true",
                        "version = 1\nextends = \"efa\"\nguesses = [\"max_qp\"]\n"
                        "[limits]\nmax_sge = 2\n[capabilities]\nodp = false\n"},
              .words = {"hca_id:\t", "\t\tport:\t2\n", "\xef\xbb\xbf", "\xff\xfe", "\r\n",
                        "18446744073709551615", "4294967296", "iWARP", "InfiniBand"},
              .goals = {"listings imported", "profiles loaded", "profiles adjusted"}};
  for (const std::string_view name : profile::BuiltInNames()) start.words.emplace_back(name);
  for (const profile::Key& key : profile::Keys()) {
    start.words.emplace_back(key.name);
    start.words.insert(start.words.end(), key.choices.begin(), key.choices.end());
    const std::string value = key.Text(FullProfile());
    start.seeds.push_back(fmt::format("{}={}", key.name, value));
    start.seeds.push_back(
        fmt::format("version = 1\n[{}]\n{} = {}\n", key.section, key.name, value));
  }
  return start;
}

void Fuzz(Input& input) {
  const std::string text = input.Rest();
  Import(text);
  Load(text);
  Adjust(text);
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::listings_target
